-- Jobs that start at a time of the wall clock, which their extras have as `at`.

local Call = require('store/lua/call')
local Clock = require('store/lua/clock')
local Hooks = require('jobs/lua/hooks')
local Job = require('jobs/lua/job')

local StartTimes = {}

local function time_left(job)
  local left = Clock.from_wall(job.extras.at) - Call.now
  return left > 0 and left
end

-- Returns the job's delay, if it needs one.
function StartTimes.set(job, at)
  job.extras.at = at
  return time_left(job)
end

-- The wall clock may have been set back since the push.
Hooks.delay_ended.add(function(job) return job.extras.at and not Job.has_started(job) and time_left(job) end)

return StartTimes
