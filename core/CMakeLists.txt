queue_folder(core PUBLIC fmt::fmt Boost::json PRIVATE PkgConfig::libsystemd spdlog::spdlog Threads::Threads)
