cmake_minimum_required(VERSION 3.25)
project(queue VERSION 0.1.0 DESCRIPTION "A job-queue worker supervisor on Redis" LANGUAGES CXX)

option(QUEUE_TESTS "Build the unit tests" OFF)
option(QUEUE_STRICT "Treat warnings in the source as errors" OFF)
option(QUEUE_SANITIZE "Build with ASan and UBSan" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(QUEUE_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

include(cmake/dependencies.cmake)
include(cmake/folder.cmake)

# A folder may use only those before it.
foreach(folder core config probe process budgets admission workflow store worker observe supervisor cli)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()

if(QUEUE_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
endif()
