-- The store's two clocks, in milliseconds. Neither goes back when Redis's clock is set back.
--   Call.now       for delays, deadlines and ids: Redis's clock plus `meta.offset`, the sum of its steps back
--   Clock.steady   for rates, pauses and leases: that less `meta.leaps`, the sum of its steps forward
-- Only a pool can tell a step forward from time that has passed: its calls carry its own monotonic clock.

local Call = require('store/lua/call')

local Clock = {}

-- A call that comes later than this, by its pool's clock, shows a step. Had it only been delayed, taking it for one is
-- safe: rates and leases then last that much longer.
local TOLERANCE_MS = 250

function Clock.begin()
  local meta, time = Call.meta, redis.call('TIME')
  local microseconds = time[1] * 1e6 + time[2] + (meta.offset or 0) * 1000
  local step_back = (meta.clock or 0) - math.floor(microseconds / 1000)
  if step_back > 0 then
    meta.offset, microseconds = (meta.offset or 0) + step_back, microseconds + step_back * 1000
  end
  Clock.microseconds, Call.now = microseconds, math.floor(microseconds / 1000)
  Clock.steady, meta.clock = Call.now - (meta.leaps or 0), Call.now
end

-- A pool that has just joined cannot tell a step from a silence of the pools before it. So for `wait_ms`, or until one
-- of those calls, the steady clock is in doubt if it has moved that much since it was last witnessed.
function Clock.doubt(wait_ms)
  local meta = Call.meta
  if Clock.steady - (meta.witnessed or Clock.steady) > wait_ms then
    meta.doubted_until = meta.doubted_until or Call.now + wait_ms
  end
end

-- Nil unless the steady clock is in doubt. No rate admits a job until then.
function Clock.doubted_until()
  local at = Call.meta.doubted_until
  return at and at > Call.now and at or nil
end

-- For a pool's call, before anything in it reads Clock.steady. `pool_ms` is the pool's clock as it sent the call, and
-- `anchor` what this function returned for an earlier call of that pool.
function Clock.witness(pool_ms, anchor)
  local meta = Call.meta
  if not anchor and Clock.doubted_until() then return nil end
  meta.doubted_until = nil
  if pool_ms and anchor and Clock.steady > anchor + pool_ms + TOLERANCE_MS then
    Clock.steady = math.max(anchor + pool_ms, meta.witnessed or 0)
    meta.leaps = Call.now - Clock.steady
  end
  meta.witnessed = Clock.steady
  return pool_ms and Clock.steady - pool_ms
end

-- The steady time up to which no pool can still report a step.
function Clock.witnessed() return Call.meta.witnessed or Clock.steady end

-- For when the last pool has left.
function Clock.lose_witnesses() Call.meta.witnessed, Call.meta.doubted_until = nil, nil end

-- A steady time on the clock of Call.now.
function Clock.from_steady(at) return at + Call.now - Clock.steady end

-- A time of Call.now as Redis's clock would give it, for people to read.
function Clock.wall(at) return at and at - (Call.meta.offset or 0) end

-- The reverse, which holds until Redis's clock is next set back.
function Clock.from_wall(at) return at and at + (Call.meta.offset or 0) end

-- Reserves `count` stamps and returns the first. Stamps follow the clock, so a store that loses data repeats none.
function Clock.stamps(count)
  local meta = Call.meta
  local first = math.max(meta.stamp + 1, Clock.microseconds)
  meta.stamp = first + count - 1
  return first
end

return Clock
