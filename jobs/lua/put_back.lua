-- Puts back the jobs of workers and supervisors that are gone, a few in each call.
-- The hash `leaving` has the supervisors whose lease has ended and whose jobs are not all back yet.

local Call = require('store/lua/call')
local Functions = require('store/lua/functions')
local Members = require('fleet/lua/members')
local Membership = require('fleet/lua/membership')
local Outcomes = require('jobs/lua/outcome')
local Rows = require('store/lua/rows')
local Running = require('jobs/lua/running')
local Suspects = require('jobs/lua/suspects')
local Timers = require('store/lua/timers')
local Workers = require('jobs/lua/workers')

local PutBack = {}

local LEAVING = { key = 'leaving', fields = { 'cursor', 'kind', 'victims' } }

-- For the job's history, by the kind of outcome.
local POOL_IS_GONE = {
  died = 'its supervisor died, or was out of reach for a whole lease', interrupted = 'its pool shut down',
}
local WORKER_IS_GONE = { died = 'its worker died', interrupted = 'its worker was ended' }

-- Ends the attempts of some running jobs: those that `outcome_for(job)` gives an outcome. Returns the cursor for more.
function PutBack.some(cursor, outcome_for)
  repeat
    cursor = Running.scan(cursor, function(job)
      local outcome = outcome_for(job)
      if outcome then
        Call.spend(3)
        Outcomes.apply(job, outcome)
      end
    end)
  until not cursor or Call.is_spent()
  return cursor
end

local leaving_timer

-- Returns true while the supervisor has more jobs to be put back.
local function carry_on_leaving(id)
  local leaving = Rows.get(LEAVING, id)
  if not leaving then return false end
  leaving.cursor = PutBack.some(leaving.cursor, function(job)
    return job.ticket.supervisor == id
      and { kind = leaving.kind, victims = leaving.victims or 0, error = POOL_IS_GONE[leaving.kind] }
  end)
  if leaving.cursor then leaving_timer.set(id, Call.now) else Rows.drop(LEAVING, id) end
  return leaving.cursor ~= nil
end

leaving_timer = Timers.define('l', carry_on_leaving)

Members.still_leaving.add(carry_on_leaving)

Members.lease_ended.add(function(id, died)
  if not Rows.get(LEAVING, id) then
    Rows.create(LEAVING, id,
      { cursor = '', kind = died and 'died' or 'interrupted', victims = Suspects.count_victims_of_host(id) })
  end
  carry_on_leaving(id)
end)

-- A Redis that goes back to an earlier state may break no connection, and only the supervisor can tell that a worker
-- no longer has these jobs.
Membership.heartbeat.add(function(answer, id)
  local holders = {}
  for _, worker in ipairs(Workers.all(id)) do
    if worker.count > 0 then holders[#holders + 1] = worker.number end
  end
  answer.holders = holders[1] and holders
end)

-- queue_release ID REQUEST
-- Puts back the jobs of the supervisor's workers that are gone: those numbered under `below` and not in `alive`.
-- `kind` is the jobs' outcome. Returns the `cursor` to go on with, or ''; the first is ''.
Functions.register('release', 'updates', function(arguments)
  local id, request, alive = arguments[1], cjson.decode(arguments[2]), {}
  for _, worker in ipairs(request.alive) do alive[worker] = true end
  local function is_gone(worker) return worker.number < request.below and not alive[worker.number] end
  for _, worker in ipairs(Workers.all(id)) do
    if is_gone(worker) then Workers.end_session(worker) end
  end
  -- The cursor carries the count of victims, which could not be taken again once some are back.
  local victims, cursor = string.match(request.cursor, '^(%d+) (%d+)$')
  victims = tonumber(victims) or Suspects.count_victims(id, is_gone)
  cursor = PutBack.some(cursor or '', function(job)
    return job.ticket.supervisor == id and is_gone(job.ticket.worker)
      and { kind = request.kind, victims = victims, error = WORKER_IS_GONE[request.kind] }
  end)
  return cursor and victims .. ' ' .. cursor or ''
end)

return PutBack
