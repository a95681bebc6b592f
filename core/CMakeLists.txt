queue_folder(core PUBLIC fmt::fmt Boost::json PRIVATE spdlog::spdlog Threads::Threads)
