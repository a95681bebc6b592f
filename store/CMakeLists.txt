queue_folder(store PUBLIC queue_redis)

# The function library: every module in the lua/ of every folder.
set(modules)
foreach(folder IN LISTS QUEUE_FOLDERS)
  file(GLOB found CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/${folder}/lua/*.lua)
  list(APPEND modules ${found})
endforeach()
list(TRANSFORM modules PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE paths)
list(TRANSFORM modules REPLACE "\\.lua$" "")
set(library ${CMAKE_CURRENT_BINARY_DIR}/library.lua)
add_custom_command(
  OUTPUT ${library}
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DMODULES=${modules}" -DOUTPUT=${library}
          -DTZDATA=${TZDATA} -P ${PROJECT_SOURCE_DIR}/cmake/link_lua.cmake
  DEPENDS ${paths} ${TZDATA} ${PROJECT_SOURCE_DIR}/cmake/link_lua.cmake
  VERBATIM)
queue_embed(queue_store library_lua ${library})
