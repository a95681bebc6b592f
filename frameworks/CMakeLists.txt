queue_folder(frameworks PUBLIC queue_jobs)

queue_embed_folder(queue_frameworks shim_files shims)
