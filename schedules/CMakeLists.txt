queue_folder(schedules PUBLIC queue_workflow queue_frameworks ${CCTZ})
