-- Removing a group: what is left of it beside its jobs. Each feature adds steps to the phases, which jobs/removal.cpp
-- goes through in this order, purging the jobs after `stop`:
--   unplug   what would make more work goes      stop     what is under way ends
--   erase    what has ended goes                 watch    the processes that have yet to end are counted
--   forget   keys, limits and rates go

local Accounts = require('budgets/lua/accounts')
local Answers = require('jobs/lua/answers')
local Functions = require('store/lua/functions')
local Index = require('store/lua/index')
local Job = require('jobs/lua/job')
local Limits = require('budgets/lua/limits')
local Once = require('store/lua/once')
local Reconsider = require('jobs/lua/reconsider')
local RunTimeLimits = require('budgets/lua/run_time_limits')
local Running = require('jobs/lua/running')
local Unique = require('jobs/lua/unique')

local Removal = {}
local phases = { unplug = {}, stop = {}, erase = {}, watch = {}, forget = {} }

local GHOSTS_A_STEP = 200

-- `step(removal, cursor)` does a little and returns the next cursor, or nothing at the end. The first cursor is ''.
-- A removal is { group, is_dry, count(name) }, where a name is that of a figure in jobs/removal.hpp.
function Removal.add(phase, step) phases[phase][#phases[phase] + 1] = step end

local function take_step(group, phase, cursor, is_dry)
  local place, position = string.match(cursor, '^(%d+) (.*)')
  local steps, counts = phases[phase], {}
  local function count(name) counts[name] = (counts[name] or 0) + 1 end
  place = tonumber(place) or 1
  position = steps[place]({ group = group, is_dry = is_dry, count = count }, position or '')
  if not position then place = place + 1 end
  return { steps[place] and place .. ' ' .. (position or '') or '', cjson.encode(counts) }
end

-- queue_remove_group CLIENT NUMBER GROUP PHASE CURSOR
-- Returns the CURSOR to go on with or '', and the counts as JSON. The first CURSOR is ''.
Once.register('remove_group', 'updates', function(arguments)
  return take_step(arguments[3], arguments[4], arguments[5], false)
end)

-- queue_rehearse_removal GROUP PHASE CURSOR
-- The same, for `unplug` and `stop`, and it only counts.
Functions.register('rehearse_removal', 'reads', function(arguments)
  return take_step(arguments[1], arguments[2], arguments[3], true)
end)

-- How many of a page of the ghosts are the group's, and the cursor for the next page.
local function count_ghosts(group, cursor)
  local members, count = Index.after('ghosts', cursor, GHOSTS_A_STEP), 0
  for _, member in ipairs(members) do
    if Running.get(string.sub(member, -Job.ID_LENGTH)).route.group == group then count = count + 1 end
  end
  return count, members[GHOSTS_A_STEP]
end

Removal.add('watch', function(removal, cursor)
  local count, next_cursor = count_ghosts(removal.group, cursor)
  for _ = 1, count do removal.count('stopping') end
  return next_cursor
end)

Removal.add('forget', function(removal, cursor) return Unique.free_group(removal.group, cursor) end)

Removal.add('forget', function(removal, cursor) return Answers.drop_group(removal.group, cursor) end)

-- The limits stay if other groups' jobs count against them. The group's own cancelled jobs may still be among those
-- that run, so the cursor has how many running jobs are not known to be such, and where to look on.
Removal.add('forget', function(removal, cursor)
  local account = Accounts.get('g' .. removal.group)
  local others, position = string.match(cursor, '^(%d+) (.*)')
  local own, next_position = count_ghosts(removal.group, position or '')
  others = (tonumber(others) or account.running) - own
  if others > 0 and next_position then return string.format('%d %s', others, next_position) end
  if others > 0 or account.waiting + account.delayed > 0 or Limits.handlers_in(account.name)[1] then
    return removal.count('is_provider')
  end
  local before = Limits.of(account)
  RunTimeLimits.put(account.id, RunTimeLimits.get(account.id), {})
  Limits.look_again(account)
  account.windows, account.paused_until, account.opens_at = nil, nil, nil
  Reconsider.account(account, before)
end)

return Removal
