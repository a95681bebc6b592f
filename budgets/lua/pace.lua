-- Spreads the starts under a rate, so that one backlog cannot take a whole window at once and leave newcomers to wait
-- for the next. The pace is worked out from the window's buckets, so a start that is given back or corrected counts
-- rightly.

local Accounts = require('budgets/lua/accounts')
local Call = require('store/lua/call')
local Clock = require('store/lua/clock')
local Hook = require('store/lua/hook')
local Window = require('budgets/lua/window')

local Pace = {
  -- Gets an account, a route that waits on it and how many jobs do. Returns their tokens, if it can tell.
  estimate_tokens = Hook.new(),
}

-- A start that comes this late, for the time that a wake-up takes, does not push back those after it.
local function slack_of(rate) return math.min(math.max(rate.window / 60, 100), rate.window / 10) end

-- A fast rate lets its starts through this often, some at a time.
local MIN_WAIT_MS = 5
-- Waiting jobs are counted for so many of a group's handlers.
local MAX_HANDLERS_COUNTED = 64
-- Only a burst makes the room that is left need starts this many times further apart than the rate's own.
local BURST_GAP = 1.5
-- An estimate of the waiting tokens is kept so long, unless this share of its jobs have come or been taken away.
local ESTIMATE_MS, ESTIMATE_DRIFT = 1000, 1 / 8
-- Jobs that seem to need less than this share of what is left are not worth reading.
local NEGLIGIBLE = 1 / 60

-- Whether no more than `fitting` jobs wait on the account.
local function starts_fit(account, route, fitting)
  if Call.meta.waiting <= fitting then return true end
  if account.kind == 'q' then return account.waiting <= fitting end
  local is_provider = route and route.group_account ~= account.id and not route.provider_group
  if is_provider and Accounts.get(route.handler_account).waiting > fitting then return false end
  return Accounts.waiting_in_group(account, MAX_HANDLERS_COUNTED) <= fitting
end

-- The tokens of the jobs that wait on the account, the first of which has `unit`. A batch takes no more than this at
-- once, so a figure that is too low is soon worked out anew. `account.backlog` is only cached.
local function waiting_tokens(account, route, unit, left)
  local count = account.kind == 'q' and account.waiting or Accounts.waiting_in_group(account, MAX_HANDLERS_COUNTED)
  if count <= 1 then return unit end
  local known = account.backlog
  if known and known.tokens >= unit and math.abs(Clock.steady - known.at) < ESTIMATE_MS
    and math.abs(count - known.count) <= known.count * ESTIMATE_DRIFT then
    return known.tokens * count / known.count
  end
  local tokens = count * unit > left * NEGLIGIBLE and Pace.estimate_tokens.first(account, route, count)
  account.backlog = tokens and { tokens = math.max(math.ceil(tokens), unit), count = count, at = Clock.steady } or nil
  return tokens and account.backlog.tokens or count * unit
end

function Pace.note_starts(account, count, tokens)
  local known = account.backlog
  if known then known.count, known.tokens = known.count - count, known.tokens - tokens end
end

-- The steady time at which the next start is due, and the time that each start or token takes.
local function schedule(account, rate, unit, left, has_backlog)
  local ms_each, slack, of_tokens = rate.window / rate.max, slack_of(rate), rate.of == 'token_rate'
  -- `room` is what may start before a bucket expires, and `ms_each_to_last` the pace at which it lasts until then.
  local due, last, ms_each_to_last, room = -Call.NEVER, nil, 0, left + unit
  local column, buckets, live = Window.BUCKET_COLUMN[rate.of], Window.buckets(account, rate.window)
  local expiry_from_now = Window.bucket_expiry(-Clock.steady, rate.window)
  -- A large job also waits for room in the window. Later starts may make up for so much of that time.
  local credit = 0
  -- This runs for each lane of a claim, so it mostly does without math.min and math.max.
  for i = live, #buckets, Window.BUCKET_WIDTH do
    local latest, starts, amount = buckets[i], buckets[i + 1], buckets[i + column]
    if starts > 0 then
      local size = amount / starts
      if of_tokens and buckets[i + 4] > size then size = buckets[i + 4] end
      if of_tokens and last and size * ms_each > credit then credit = math.min(size * ms_each, rate.window / 10) end
      -- A burst that was let through leaves no debt beyond its last start.
      local earliest, ceiling = buckets[i + 3] - slack - credit, latest + size * ms_each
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
  return due, ms_each
end

-- How many jobs may start now that each take `unit` of the rate, of which `used` is gone, behind so many `reserved`
-- starts. If none, returns next when one may. Else it returns last how much of the rate they may take together, as the
-- jobs behind the first may be larger.
function Pace.slots(account, route, rate, unit, used, reserved)
  local left = rate.max - used
  local tokens = rate.of == 'token_rate' and waiting_tokens(account, route, unit, left)
  local fits = tokens and tokens <= left or not tokens and starts_fit(account, route, left)
  -- A burst that fits starts at once, but leaves the last tenth for newcomers.
  local burst = fits and left - math.floor(rate.max / 10) - reserved * unit or 0
  if burst > 0 then return math.ceil(burst / unit), nil, math.max(unit, math.min(burst, tokens or burst)) end
  local due, ms_each = schedule(account, rate, unit, left, not fits)
  due = math.max(due + reserved * unit * ms_each, Clock.steady - slack_of(rate))
  if due <= Clock.steady then
    local overdue = (Clock.steady - due) / ms_each
    return math.floor(overdue / unit) + 1, nil, overdue + unit
  end
  return 0, Clock.from_steady(math.max(math.ceil(due), Clock.steady + MIN_WAIT_MS))
end

return Pace
