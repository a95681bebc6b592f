queue_folder(frameworks PUBLIC queue_jobs)
