queue_folder(process PUBLIC queue_core Threads::Threads PRIVATE $<TARGET_NAME_IF_EXISTS:Boost::process>)
