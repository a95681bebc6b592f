-- Jobs that the store pushes because something has ended. They pass `max_waiting`, as there is nobody to refuse.

local Call = require('store/lua/call')
local Clock = require('store/lua/clock')
local Job = require('jobs/lua/job')
local Jobs = require('jobs/lua/jobs')
local Phases = require('store/lua/phases')

local FollowUps = {}

local BYTES_A_STEP = 8192

-- A job or a run can end in the middle of a claim, whose lanes must not change under it.
local unsent

Phases.begin.add(function() unsent = nil end)

Phases.retain.add(function()
  for i = 1, unsent and #unsent or 0 do Jobs.enqueue(unsent[i]) end
  unsent = nil
end)

-- Returns the job's id.
function FollowUps.push_to(route, extras, payload)
  local job = { id = Job.stamp_at(Clock.stamps(1)) .. route.tag, route = route, extras = extras }
  Job.set_payload(job, payload)
  Call.spend(8 + #payload / BYTES_A_STEP)
  unsent = unsent or {}
  unsent[#unsent + 1] = job
  return job.id
end

-- The same for a job that gets the queue, group and priority of `origin`.
function FollowUps.push(origin, handler, extras, payload)
  return FollowUps.push_to(Job.route_for({ queue = origin.queue, handler = handler, group = origin.group,
    priority = origin.priority }), extras, payload)
end

return FollowUps
