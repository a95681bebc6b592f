-- Keeps the schedules' rows in step with the policies in force and with the clock, a few in each call.

local Call = require('store/lua/call')
local Configured = require('schedules/lua/configured')
local Policy = require('fleet/lua/policy')
local Schedules = require('schedules/lua/schedules')
local Sweep = require('store/lua/sweep')

local Upkeep = {}

local RANK = 9
-- As in cron, a clock that goes back by more than this was wrong before. After a smaller step, nothing fires twice.
local CORRECTION_MS = 3 * 3600000

local function refresh(name)
  Schedules.refresh(Schedules.get_or_create(name))
  Call.spend(2)
end

Sweep.define('schedules_added', RANK, function(cursor)
  local piece = tonumber(cursor) or 0
  local names = Configured.names(piece)
  for _, name in ipairs(names) do refresh(name) end
  return names[1] and tostring(piece + 1)
end)

Sweep.define_over_index('schedules_configured', RANK, refresh)

local function follow_policies(announced, is_new)
  if Configured.note_policies(announced, is_new) then Sweep.start('schedules_added', 'schedules_configured') end
end

Policy.changed.add(function() follow_policies() end)

Policy.published.add(follow_policies)

-- Whether a config's schedule may still lack its row.
function Upkeep.is_under_way() return Sweep.is_under_way('schedules_added') end

Sweep.define_over_index('schedule_names', RANK, function(name)
  local row = Schedules.get(name)
  Call.spend(1)
  if row.after <= Schedules.now() then return end
  row.after, row.next_at = Schedules.now(), nil
  Schedules.replan(row)
end)

-- `meta.offset` is the sum of the clock's steps back, and `meta.schedules_offset` what it was at the last look.
function Upkeep.watch_clock()
  local meta = Call.meta
  local step_back = (meta.offset or 0) - (meta.schedules_offset or 0)
  meta.schedules_offset = meta.offset
  if step_back > CORRECTION_MS then Sweep.start('schedule_names') end
end

return Upkeep
