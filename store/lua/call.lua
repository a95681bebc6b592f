-- The call that is under way. store/lua/functions.lua sets these fields as the call begins:
--   prefix   "{namespace}:", the start of every key
--   meta     the store's counters and cursors, kept as MessagePack in the field `meta` of the hash `rows`
--   now      the store's clock in milliseconds; see store/lua/clock.lua
--   kind     'adds', 'updates' or 'reads'
--   steps    the work done so far

local Call = {
  NEVER = 2 ^ 52, -- later than any time, and larger than any limit
}

-- A step is roughly 15 microseconds of work. Work that can grow stops here, and the next call carries it on.
local STEPS_A_CALL = 250

-- Ends the function with the error QUEUE_CODE. Unlike any other error, a refusal keeps the call's writes.
function Call.refuse(code, text, ...)
  error({ refusal = 'QUEUE_' .. code .. ' ' .. string.format(text, ...) })
end

function Call.spend(steps) Call.steps = Call.steps + steps end

-- The steps at which work that begins now should stop, if it must get somewhere even in a call that is spent.
function Call.allowance() return Call.steps + STEPS_A_CALL end

function Call.is_spent() return Call.steps >= STEPS_A_CALL end

-- The next number of the one sequence that orders turns and reservations.
function Call.next_number()
  local meta = Call.meta
  meta.turn = meta.turn + 1
  return meta.turn
end

return Call
