queue_folder(migration PUBLIC queue_fleet)
