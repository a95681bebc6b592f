# The source folders, a row to a line. A folder may use only those in the rows above its own.
set(QUEUE_LAYERS
    "core"
    "config probe process"
    "redis"
    "store"
    "fleet"
    "budgets admission"
    "jobs"
    "workflow frameworks"
    "schedules"
    "migration worker"
    "observe"
    "supervisor"
    "cli")
string(REPLACE " " ";" QUEUE_FOLDERS "${QUEUE_LAYERS}")
