-- Sliding windows of an account's starts and tokens, by the steady clock.
-- `account.windows[length]` is a flat list of buckets, oldest first. A bucket is five numbers: the time of its latest
-- start, its starts, their tokens, the time of its first start, and the mean tokens of its latest batch. It spans a
-- sixtieth of the window and counts from its latest start, so a rate can be under-used by that much and never passed.

local Clock = require('store/lua/clock')

local Window = {}

local BUCKET_COLUMN = { rate = 1, token_rate = 2 }
local BUCKET_WIDTH = 5

Window.BUCKET_COLUMN, Window.BUCKET_WIDTH = BUCKET_COLUMN, BUCKET_WIDTH

local function bucket_number(at, length) return math.floor(at * 60 / length) end

-- The clock is cut to milliseconds, hence the one extra.
local function bucket_expiry(at, length) return at + length + 1 end

Window.bucket_expiry = bucket_expiry

local NO_BUCKETS = {}

-- The buckets for a window of that length, and where those start that have not left it. A window of a new length
-- starts from the longest one known, so that editing a rate does not reset it.
function Window.buckets(account, length)
  local windows, first = account.windows or NO_BUCKETS, 1
  local buckets = windows[length]
  if not buckets then
    local longest = 0
    for known in pairs(windows) do longest = math.max(longest, known) end
    buckets = windows[longest] or NO_BUCKETS
  end
  while buckets[first] and bucket_expiry(buckets[first], length) <= Clock.steady do first = first + BUCKET_WIDTH end
  return buckets, first
end

function Window.used(account, rate)
  local used, buckets, first = 0, Window.buckets(account, rate.window)
  for i = first + BUCKET_COLUMN[rate.of], #buckets, BUCKET_WIDTH do used = used + buckets[i] end
  return used
end

-- When `needed` more will fit, on the clock of Call.now; nil if they fit now, or never will.
function Window.opens(account, rate, needed)
  local excess, buckets, first = Window.used(account, rate) + needed - rate.max, Window.buckets(account, rate.window)
  if excess <= 0 then return nil end
  for i = first, #buckets, BUCKET_WIDTH do
    excess = excess - buckets[i + BUCKET_COLUMN[rate.of]]
    if excess <= 0 then return Clock.from_steady(bucket_expiry(buckets[i], rate.window)) end
  end
end

-- Leaves the account with one window for each length of these rates, without the buckets that have left it.
local function trim(account, rates)
  local windows = rates[1] and {}
  for _, rate in ipairs(rates) do
    local buckets, first = Window.buckets(account, rate.window)
    local is_own = account.windows and account.windows[rate.window]
    windows[rate.window] = is_own and first == 1 and buckets or { unpack(buckets, first) }
  end
  account.windows = windows
end

function Window.record(account, rates, starts, tokens)
  local now = Clock.steady
  trim(account, rates)
  for length, buckets in pairs(account.windows or NO_BUCKETS) do
    local last = #buckets - BUCKET_WIDTH + 1
    if last < 1 or bucket_number(buckets[last], length) < bucket_number(now, length) then
      last = #buckets + 1
      buckets[last], buckets[last + 1], buckets[last + 2], buckets[last + 3] = now, 0, 0, now
    end
    buckets[last], buckets[last + 4] = math.max(buckets[last], now), math.ceil(tokens / starts)
    buckets[last + 1], buckets[last + 2] = buckets[last + 1] + starts, buckets[last + 2] + tokens
  end
end

-- Adds to what was recorded at that steady time. A start from before the rate was set is in no bucket.
function Window.correct(account, at, starts, tokens)
  for _, buckets in pairs(account.windows) do
    for i = 1, #buckets, BUCKET_WIDTH do
      if buckets[i + 3] <= at and at <= buckets[i] then
        buckets[i + 1], buckets[i + 2] = math.max(0, buckets[i + 1] + starts), math.max(0, buckets[i + 2] + tokens)
        break
      end
    end
  end
end

-- The steady time at which the last start has left every window.
function Window.empty_at(account)
  local at = 0
  for length, buckets in pairs(account.windows) do
    at = math.max(at, bucket_expiry(buckets[#buckets - BUCKET_WIDTH + 1], length))
  end
  return at
end

function Window.copy(from, to)
  to.windows = {}
  for length, buckets in pairs(from.windows) do to.windows[length] = { unpack(buckets) } end
end

return Window
