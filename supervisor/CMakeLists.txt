queue_folder(supervisor PUBLIC queue_observe queue_worker PRIVATE PkgConfig::libsystemd)
