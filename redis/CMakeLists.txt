queue_folder(redis PUBLIC queue_config queue_probe queue_process PRIVATE OpenSSL::SSL PkgConfig::hiredis)
