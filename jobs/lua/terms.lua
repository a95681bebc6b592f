-- A push's terms: what the store must do for a job besides putting it in its lane. Times are in milliseconds.
--   delay, at                when it is due: after so long, or at that Unix time
--   expires_in, expires_at   the same for its deadline
--   unique, order            its keys
--   debounce, max_delay      likewise
--   await                    its answer will be asked for
-- The command line refuses the same combinations, in cli/input/job_options.cpp. A test compares the two.

local Call = require('store/lua/call')
local Clock = require('store/lua/clock')
local Input = require('store/lua/input')
local WallTime = require('store/lua/wall_time')

local Terms = {}

-- Checks the option `expires`, as store/lua/input.lua does others.
function Terms.expiry(what, text)
  if WallTime.is_meant(text) then return { at = WallTime.check(what, text) } end
  return { after = Input.duration(what, text) }
end

local function debounce_fault(terms)
  if not terms.debounce then return terms.max_delay and 'max_delay means nothing without a debounce key' end
  return terms.unique and "give debounce or unique, not both: one keeps a key's last payload, and the other its first"
    or terms.order and 'give debounce or order, not both: a replaced payload would pass the jobs pushed before it'
    or terms.at and "give debounce or at, not both: each push restarts a debounced job's delay"
    or not terms.delay and 'debounce needs a delay, for which the key must be quiet; it may be 0'
    or terms.max_delay and terms.max_delay < terms.delay and 'max_delay must be at least the delay'
end

local function expiry_fault(terms)
  local now = Clock.wall(Call.now)
  local deadline = terms.expires_in and now + terms.expires_in or terms.expires_at
  local due = (terms.delay or 0) > 0 and now + terms.delay or terms.at
  return (terms.expires_in == 0 or deadline and due and deadline <= due)
    and 'the job would expire before it is due; a duration in expires counts from the push'
end

function Terms.are_timed(terms)
  return terms.at or terms.expires_in or terms.expires_at or terms.order or terms.debounce
end

-- Makes the options of queue_push into terms, or refuses them. Returns nil if there are none.
function Terms.of(options)
  if options.expires then options.expires_in, options.expires_at = options.expires.after, options.expires.at end
  local has_any = options.delay or options.unique or Terms.are_timed(options)
  local fault = options.unique_for and not options.unique and 'unique_for needs unique' or debounce_fault(options)
    or options.at and options.delay and 'give at or delay, not both: each says when the job is due'
    or options.expires and expiry_fault(options)
  if fault then Call.refuse('INPUT', '%s', fault) end
  return has_any and options or nil
end

return Terms
