-- Which jobs a call is for. A filter is JSON with `state`, any keys of JobSelector in jobs/selection.hpp, and any of
--   after, before   ids, strictly between which the jobs were pushed
--   newest, by_end  the order of jobs/lua/scan.lua
--   cursor          what the last page returned
--   spares_discards it has no job with `discard` in its extras

local Call = require('store/lua/call')
local Causes = require('jobs/lua/causes')
local Clock = require('store/lua/clock')
local Job = require('jobs/lua/job')
local Records = require('jobs/lua/records')

local Filter = {}

-- The stamps of a batch of pushes run a little ahead of the clock.
local STAMPS_LEAD_MS = 1000

-- Adds `since` and `before_time`, by the store's clock, and `from` and `to`, between which the jobs' stamps lie.
function Filter.prepare(filter)
  filter.since = Clock.from_wall(filter.since_ms) or 0
  filter.before_time = Clock.from_wall(filter.until_ms) or Call.NEVER
  local has_ended = Records.HAS_ENDED[filter.state]
  filter.from = math.max(filter.after and Job.time_of(filter.after) + 1 or 0, has_ended and 0 or filter.since * 1000)
  filter.to = math.min(filter.before and Job.time_of(filter.before) - 1 or Call.NEVER, Call.meta.stamp,
    (filter.before_time + (has_ended and STAMPS_LEAD_MS or 0)) * 1000 - 1)
  filter.causes = {}
end

function Filter.has_route(filter, route)
  return (filter.queue or route.queue) == route.queue and (filter.handler or route.handler) == route.handler
    and (filter.group or route.group) == route.group
end

function Filter.has_time(filter, at) return at >= filter.since and at < filter.before_time end

function Filter.is_timed(filter) return filter.since_ms or filter.until_ms end

-- Errors repeat, so each is worked out once a call.
function Filter.cause_of(filter, job)
  local error = job.state ~= 'succeeded' and job.extras.error or ''
  if not filter.causes[error] then
    filter.causes[error] = Causes.of(error)
    Call.spend(2 + #error / 512)
  end
  return filter.causes[error]
end

-- For all but when the job ended, which is tested before its record is read.
function Filter.has_job(filter, job)
  local extras, stamp = job.extras, Job.time_of(job.id)
  return job.state == filter.state and stamp >= filter.from and stamp <= filter.to
    and Filter.has_route(filter, job.route)
    and (filter.class or extras.class) == extras.class and not (filter.spares_discards and extras.discard)
    and (filter.run or extras.run) == extras.run and (filter.step or extras.step) == extras.step
    and (not filter.error or job.state ~= 'succeeded' and string.find(extras.error or '', filter.error, 1, true))
    and (not filter.cause or Filter.cause_of(filter, job) == filter.cause)
end

return Filter
