queue_folder(cli PUBLIC queue_observe queue_store queue_supervisor queue_worker PRIVATE CLI11::CLI11 Threads::Threads)
target_compile_definitions(queue_cli PRIVATE QUEUE_VERSION="${PROJECT_VERSION}")

add_executable(queue main.cpp)
target_link_libraries(queue PRIVATE queue_cli)
queue_warnings(queue)
install(TARGETS queue)
