-- Spreads the starts under a rate, so that one backlog cannot take a whole window at once and leave newcomers to wait
-- for the next. The pace is worked out from the window's buckets, so a start that is given back or corrected counts
-- rightly.

local Accounts = require('budgets/lua/accounts')
local Call = require('store/lua/call')
local Clock = require('store/lua/clock')
local Window = require('budgets/lua/window')

local Pace = {}

-- A start that comes this late, for the time that a wake-up takes, does not push back those after it.
local function slack_of(rate) return math.min(math.max(rate.window / 60, 100), rate.window / 10) end

-- A fast rate lets its starts through this often, some at a time.
local MIN_WAIT_MS = 5
-- Waiting jobs are counted for so many of a group's handlers.
local MAX_HANDLERS_COUNTED = 64
-- Only a burst makes the room that is left need starts this many times further apart than the rate's own.
local BURST_GAP = 1.5

-- Whether all jobs that wait on the account, at `unit` each, fit in `left`.
local function backlog_fits(account, route, unit, left)
  local fitting = left / unit
  if Call.meta.waiting <= fitting then return true end
  if account.kind == 'q' then return account.waiting <= fitting end
  local is_provider = route and route.group_account ~= account.id and not route.provider_group
  if is_provider and Accounts.get(route.handler_account).waiting > fitting then return false end
  return Accounts.waiting_in_group(account, MAX_HANDLERS_COUNTED) <= fitting
end

-- The steady time at which the next start is due, and the time between starts.
local function schedule(account, rate, unit, left, has_backlog)
  local ms_each, slack = rate.window / rate.max, slack_of(rate)
  -- `room` is what may start before a bucket expires, and `ms_each_to_last` the pace at which it lasts until then.
  local due, last, ms_each_to_last, room = -Call.NEVER, nil, 0, left + unit
  local column, buckets, live = Window.BUCKET_COLUMN[rate.of], Window.buckets(account, rate.window)
  local expiry_from_now = Window.bucket_expiry(-Clock.steady, rate.window)
  -- This runs for each lane of a claim, so it does without math.min and math.max.
  for i = live, #buckets, Window.BUCKET_WIDTH do
    local latest, starts, amount = buckets[i], buckets[i + 1], buckets[i + column]
    if starts > 0 then
      -- A burst that was let through leaves no debt beyond its last start.
      local earliest, ceiling = buckets[i + 3] - slack, latest + amount / starts * ms_each
      due, last = (due > earliest and due or earliest) + amount * ms_each, latest
      if due > ceiling then due = ceiling end
    end
    local ms_to_last = (latest + expiry_from_now) / room
    if ms_to_last > ms_each_to_last then ms_each_to_last = ms_to_last end
    room = room + amount
  end
  -- After a burst, what is left must last until the burst leaves the window.
  if has_backlog and last and ms_each_to_last > BURST_GAP * ms_each then
    ms_each, due = ms_each_to_last, math.max(due, last + unit * ms_each_to_last)
  end
  return due, unit * ms_each
end

-- How many jobs may start now that each take `unit` of the rate, of which `used` is gone, behind so many `reserved`
-- starts. If none, also returns when one may.
function Pace.slots(account, route, rate, unit, used, reserved)
  local left = rate.max - used
  local fits = backlog_fits(account, route, unit, left)
  -- A burst that fits starts at once, but leaves the last tenth for newcomers.
  local at_once = fits and math.ceil((left - math.floor(rate.max / 10)) / unit) - reserved or 0
  if at_once > 0 then return at_once end
  local due, interval = schedule(account, rate, unit, left, not fits)
  due = math.max(due + reserved * interval, Clock.steady - slack_of(rate))
  if due <= Clock.steady then return math.floor((Clock.steady - due) / interval) + 1 end
  return 0, Clock.from_steady(math.max(math.ceil(due), Clock.steady + MIN_WAIT_MS))
end

return Pace
