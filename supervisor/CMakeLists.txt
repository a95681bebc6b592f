queue_folder(supervisor PUBLIC queue_worker PRIVATE PkgConfig::libsystemd)
