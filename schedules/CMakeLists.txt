queue_folder(schedules PUBLIC queue_workflow ${CCTZ})
