queue_folder(probe PUBLIC queue_core)
