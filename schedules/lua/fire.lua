-- Firing. Lua has no time zones, so a supervisor takes the schedules that are due, works out their times, and hands
-- those back. A plan counts only if its schedule is as it was taken, so any number of supervisors may fire at once,
-- and any may be killed at any moment. Requests and answers are JSON; see schedules/firing_plan.hpp.

local Call = require('store/lua/call')
local Counts = require('schedules/lua/counts')
local Functions = require('store/lua/functions')
local Maintenance = require('store/lua/maintenance')
local Membership = require('fleet/lua/membership')
local Schedules = require('schedules/lua/schedules')
local Targets = require('schedules/lua/targets')
local Upkeep = require('schedules/lua/upkeep')

local SCHEDULES_A_CALL, LATEST_A_CALL = 40, 8
-- Other supervisors leave the work to the one that has taken it for this long, to spare Redis.
local HEAD_START_MS = 250
-- After a supervisor could not work out a schedule's times. Another, with newer time zones, may be able to.
local RETRY_MS = 30000

Membership.heartbeat.add(function(answer)
  Upkeep.watch_clock()
  local at = Schedules.next_look()
  answer.firing_in_ms = at and math.max(0, at - Schedules.now())
end)

local function basis_of(row) return string.format('%d %s', row.after, row.timing) end

local function take(names)
  local due = {}
  for _, name in ipairs(names) do
    local row = Schedules.get(name)
    local definition = Schedules.refresh(row)
    due[#due + 1] = definition and { name = name, basis = basis_of(row), after_ms = row.after, cron = definition.cron,
      timezone = definition.timezone, every_ms = definition.every_ms }
  end
  return due
end

-- queue_schedule_take SUPERVISOR [UNTIL]
-- Returns { now_ms, due, wait_ms }. With nothing `due`, ask again after `wait_ms`; without that, there is no schedule.
-- With UNTIL, a time, it leaves out what is due later.
Functions.register('schedule_take', 'updates', function(arguments)
  Maintenance.run()
  local meta, now, bound = Call.meta, Schedules.now(), tonumber(arguments[2]) or Call.NEVER
  local answer, at = { now_ms = now }, Schedules.next_look()
  if not at or at > math.min(now, bound) then
    if not at or at > now then meta.firer, meta.firer_until = nil, nil end
    answer.wait_ms = Upkeep.is_under_way() and 1 or at and at <= bound and at - now or nil
  elseif meta.firer and meta.firer ~= arguments[1] and meta.firer_until > Call.now then
    answer.wait_ms = meta.firer_until - Call.now
  else
    meta.firer, meta.firer_until = arguments[1], Call.now + HEAD_START_MS
    answer.due, answer.wait_ms = take(Schedules.due(math.min(now, bound), SCHEDULES_A_CALL, LATEST_A_CALL)), 0
  end
  return cjson.encode(answer)
end)

-- Returns the outcome, and the job or run that was made or is in the way, or else the cause.
local function fire(plan)
  if plan.overlaps then return 'skipped', plan.row.last_id end
  local ok, id, has_fired = pcall(Targets.make, plan.row, plan.definition, plan.at_ms)
  if ok then return has_fired and 'fired' or 'skipped', id end
  if type(id) ~= 'table' or not id.refusal then error(id, 0) end
  return 'failed', nil, string.match(id.refusal, '^%S+ (.*)')
end

local function follow(plan, now, firings)
  local row = plan.row
  if plan.error then
    row.next_at = nil
    Schedules.set_error(row, plan.error)
    firings[#firings + 1] = { name = row.name, at_ms = now, outcome = 'failed', error = plan.error }
    return Schedules.look_at(row, now + RETRY_MS)
  end
  if plan.at_ms then
    local outcome, id, cause = fire(plan)
    Counts.add(row, outcome, cause)
    firings[#firings + 1] = { name = row.name, at_ms = plan.at_ms, outcome = outcome, id = id, error = cause }
    row.after = plan.at_ms
  elseif not row.next_at then
    Schedules.set_error(row, nil)
  end
  row.next_at = plan.next_ms
  Schedules.look_at(row, plan.next_ms, plan.period_ms)
end

-- queue_schedule_fire PLANS
-- Returns the firings that it made, skipped or failed to make. What it has no time for stays due.
Functions.register('schedule_fire', 'adds', function(arguments)
  local valid, firings = {}, {}
  -- Jobs are looked up before any is made, as reading a key after a write to it is slow.
  for _, plan in ipairs(cjson.decode(arguments[1])) do
    local row = Schedules.get(plan.name)
    plan.row, plan.definition = row, row and Schedules.refresh(row)
    if plan.definition and plan.basis == basis_of(row) then
      plan.overlaps = plan.at_ms and not plan.definition.overlap and Targets.is_unfinished(row)
      valid[#valid + 1] = plan
    end
  end
  for _, plan in ipairs(valid) do
    follow(plan, Schedules.now(), firings)
    if Call.is_spent() then break end
  end
  return cjson.encode(firings)
end)

return {}
