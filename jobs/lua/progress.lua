-- What a running job says of its progress: JSON text, as `progress` in its extras until the attempt ends.

local Answers = require('jobs/lua/answers')
local Functions = require('store/lua/functions')
local Running = require('jobs/lua/running')
local Workers = require('jobs/lua/workers')

-- queue_progress SUPERVISOR WORKER [ID JSON]...
-- Skips the jobs that are no longer this worker's.
Functions.register('progress', 'updates', function(arguments)
  local worker, jobs = Workers.get(arguments[1], tonumber(arguments[2])), {}
  for i = 3, #arguments, 2 do
    local job = Running.get(arguments[i])
    if job and job.ticket.worker == worker and not job.is_cancelled then
      job.extras.progress, jobs[#jobs + 1] = arguments[i + 1] ~= 'null' and arguments[i + 1] or nil, job
    end
  end
  for _, job in ipairs(jobs) do
    Running.rewrite(job)
    Answers.prompt(job)
  end
  return {}
end)

return {}
