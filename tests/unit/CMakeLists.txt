find_package(Catch2 REQUIRED)
find_package(rapidcheck REQUIRED)

# Optimising Catch2's macros takes far longer than it saves.
add_compile_options(-O0)

add_library(queue_test_main STATIC main.cpp)
target_link_libraries(queue_test_main PUBLIC Catch2::Catch2 rapidcheck)
target_compile_options(queue_test_main PRIVATE -fno-sanitize=all)  # it is only Catch2, and slow to instrument
target_include_directories(queue_test_main PUBLIC ${PROJECT_SOURCE_DIR})

# tests/unit/FOLDER tests the library of that name, as the program FOLDER_tests.
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(folder IN LISTS entries)
  if(TARGET queue_${folder})
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    add_executable(${folder}_tests ${sources})
    target_link_libraries(${folder}_tests PRIVATE queue_${folder} queue_test_main)
    add_test(NAME ${folder} COMMAND ${folder}_tests)
  endif()
endforeach()

# The store's real functions on a real Redis, for the folders whose logic is Lua.
add_library(queue_test_rig STATIC rig/rig.cpp)
queue_embed(queue_test_rig peepholes rig/peepholes.lua)
target_link_libraries(queue_test_rig PUBLIC queue_schedules)
foreach(folder jobs workflow schedules)
  target_link_libraries(${folder}_tests PRIVATE queue_test_rig)
endforeach()
target_compile_definitions(jobs_tests PRIVATE QUEUE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
