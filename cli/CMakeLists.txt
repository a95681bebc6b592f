queue_folder(cli PUBLIC queue_migration queue_supervisor PRIVATE Threads::Threads)
target_compile_definitions(queue_cli PRIVATE QUEUE_VERSION="${PROJECT_VERSION}")
queue_embed(queue_cli man_page_frame parser/man_page.roff)

add_executable(queue main.cpp)
target_link_libraries(queue PRIVATE queue_cli)
queue_warnings(queue)
if(QUEUE_SANITIZE)
  target_sources(queue PRIVATE ${PROJECT_SOURCE_DIR}/tests/system/harness/sanitizer_options.cpp)
endif()
# So that the installed program finds libraries that are not the system's.
set_target_properties(queue PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS queue)
