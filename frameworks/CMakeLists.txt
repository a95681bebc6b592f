queue_folder(frameworks PUBLIC queue_jobs)

queue_embed_folder(queue_frameworks shim_files shims)
queue_embed(queue_frameworks hold_script scripts/hold.lua)
queue_embed(queue_frameworks give_back_script scripts/give_back.lua)
