queue_folder(config PUBLIC queue_core PRIVATE Boost::url PkgConfig::tomlplusplus)
