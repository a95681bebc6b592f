-- How schedules are written down. Their times are Unix milliseconds by Redis's own clock.
--   `schedules`            each one's row                `schedule_payloads`   of those that were set at run time
--   `schedule_names`       those that are in force       `schedules_configured`, `schedules_failing`   some of those
--   `schedule_times`       those in force, by when a supervisor must next look at them
-- A definition has `cron` and perhaps a `timezone`, or `every_ms`; a `handler` or a `workflow`; `overlap`; and
-- `options`, the OPTION VALUE pairs of a push. A config's definition hides one that was set at run time.

local Call = require('store/lua/call')
local Clock = require('store/lua/clock')
local Configured = require('schedules/lua/configured')
local Db = require('store/lua/db')
local Hints = require('store/lua/hints')
local Index = require('store/lua/index')
local Rows = require('store/lua/rows')
local Timers = require('store/lua/timers')

local Schedules = {}

-- A schedule that has left the configs keeps its row for this long, as its pools may only be down.
local REMEMBER_MS = 7 * 86400000
-- A score is a time and then one of so many ranks.
local RANKS = 64

local ROWS = {
  key = 'schedules',
  fields = {
    'own', -- the definition that was set at run time
    'source', -- 'config' or 'store', while it is in force
    'timing', -- the text of the timing that `next_at` is for
    'after', -- every firing up to this time has been dealt with
    'next_at', -- unknown until a supervisor has worked it out
    'last_id', 'last_at', -- the job or run of the latest firing that made one, and that firing's time
    'fired', 'skipped', 'failed',
    'error', -- why the latest firing failed
    'skipping', -- the latest firing was skipped
  },
  prepare = function(row, name) row.name = name end,
}

function Schedules.now() return Clock.wall(Call.now) end

function Schedules.get(name) return Rows.get(ROWS, name) end

function Schedules.get_or_create(name) return Rows.get(ROWS, name) or Rows.create(ROWS, name, {}) end

-- Nil if the schedule is not in force.
function Schedules.definition(row) return Configured.definition(row.name) or row.own end

function Schedules.payload(row, definition)
  if definition.policy then return Configured.payload(row.name, definition) end
  return Db.read('HGET', 'schedule_payloads', row.name) or ''
end

-- Has a supervisor look at the schedule at that time. Of those that are due at once, the configs' go first and then the
-- most frequent, so that neither waits behind a flood at midnight.
function Schedules.look_at(row, at, period_ms)
  local rank = row.source == 'config' and 0 or period_ms and math.ceil(math.log(period_ms + 2)) or RANKS - 1
  Db.write('ZADD', 'schedule_times', string.format('%d', at * RANKS + rank), row.name)
end

-- When a supervisor must next look at any schedule, or nil.
function Schedules.next_look()
  local score = Index.earliest('schedule_times')
  return score ~= Call.NEVER and math.floor(score / RANKS) or nil
end

-- How long the earliest schedule that is due has waited for a supervisor.
function Schedules.late_ms() return math.max(0, Schedules.now() - (Schedules.next_look() or Call.NEVER)) end

-- Up to `count` names that are due by that time. Past that many, some are of those that came due last, so that a flood
-- makes no later firing late.
function Schedules.due(at, count, latest_count)
  local bound = string.format('%d', (at + 1) * RANKS - 1)
  local earliest = Index.due('schedule_times', bound, count)
  if #earliest < count then return earliest end
  local names, seen = {}, {}
  local latest = Db.read('ZRANGE', 'schedule_times', bound, '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, latest_count)
  for _, list in ipairs({ latest, earliest }) do
    for _, name in ipairs(list) do
      if not seen[name] and #names < count then seen[name], names[#names + 1] = true, name end
    end
  end
  return names
end

function Schedules.set_error(row, text)
  if text and not row.error then Index.add('schedules_failing', row.name) end
  if row.error and not text then Index.remove('schedules_failing', row.name) end
  row.error = text
end

local forget_timer = Timers.define('S', function(name)
  local row = Schedules.get(name)
  if row and not row.source then Rows.drop(ROWS, name) end
end)

local function set_source(row, source)
  if source == 'config' then
    Index.add('schedules_configured', row.name)
    forget_timer.clear(row.name)
  elseif row.source == 'config' then
    Index.remove('schedules_configured', row.name)
    if not source then forget_timer.set(row.name, Call.now + REMEMBER_MS) end
  end
  if source then
    Index.add('schedule_names', row.name)
  else
    Index.remove('schedule_names', row.name)
    Db.write('ZREM', 'schedule_times', row.name)
    Schedules.set_error(row, nil)
  end
  row.source = source
end

-- Has a supervisor work out the next firing.
function Schedules.replan(row)
  Schedules.look_at(row, math.min(row.next_at or row.after, Schedules.now()))
  -- The delay lets one heartbeat answer many changes.
  Hints.send('due 20')
end

local function timing_of(definition)
  if definition.every_ms then return string.format('%d', definition.every_ms) end
  return definition.cron .. '\t' .. (definition.timezone or 'UTC')
end

-- A new timing counts from now, but a firing that is overdue is not dropped if the new timing has it too.
local function retime(row, timing)
  local now = Schedules.now()
  local unfired_from = row.next_at and row.next_at - 1 or row.after or now
  row.timing, row.next_at, row.after = timing, nil, math.max(row.after or 0, math.min(now, unfired_from))
  Schedules.set_error(row, nil)
end

-- Brings the row up to date with its definition, and returns that.
function Schedules.refresh(row)
  local definition = Schedules.definition(row)
  local source = definition and (definition.policy and 'config' or 'store')
  local is_moved, timing = source ~= row.source, definition and timing_of(definition)
  if is_moved then set_source(row, source) end
  if not definition then return nil end
  local is_retimed = timing ~= row.timing
  if is_retimed then retime(row, timing) end
  if is_moved or is_retimed then Schedules.replan(row) end
  return definition
end

-- Sets the schedule's own definition, or with none removes that.
function Schedules.set_own(row, definition, payload)
  if (payload or '') ~= '' then
    Db.write('HSET', 'schedule_payloads', row.name, payload)
  elseif row.own then
    Db.write('HDEL', 'schedule_payloads', row.name)
  end
  row.own = definition
  if not Schedules.refresh(row) then Rows.drop(ROWS, row.name) end
end

return Schedules
