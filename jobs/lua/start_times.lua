-- Jobs that start at a time of the wall clock, which their extras have as `at`.

local Call = require('store/lua/call')
local Clock = require('store/lua/clock')
local Hooks = require('jobs/lua/hooks')
local Job = require('jobs/lua/job')

local function time_left(job)
  local left = job.extras.at and Clock.from_wall(job.extras.at) - Call.now
  return left and left > 0 and left
end

Hooks.pushed.add(function(job, terms)
  if not terms.at then return end
  job.extras.at = terms.at
  job.delay = time_left(job)
end)

-- The wall clock may have been set back since the push.
Hooks.delay_ended.add(function(job) return not Job.has_started(job) and time_left(job) end)

return {}
