-- The timer of a step that sleeps, or that waits for an event for a time. A run has `wait_ms` while it is at such a
-- step, `wake_at` while the timer runs, and is `lapsed` once that has come. Whichever of a signal and the timer is
-- first shuts the other out.

local Call = require('store/lua/call')
local Runs = require('workflow/lua/runs')
local Timers = require('store/lua/timers')

local Waits = {}

local wake_timer = Timers.define('Z', function(id)
  local run = Runs.get(id)
  if not run or not run.wake_at or not Runs.is_unfinished(run) then return end
  run.wake_at, run.lapsed = nil, true
  Runs.bump_version(run)
  Runs.settle(run)
end)

-- For a run that begins to wait, or is resumed as it waits. A sleep keeps its end; an answer gets the whole time again.
function Waits.start(run)
  if not run.wait_ms or run.signal or run.lapsed then return end
  run.wake_at = not run.events and run.wake_at or Call.now + run.wait_ms + 1 -- the clock is rounded down
  wake_timer.set(run.id, run.wake_at)
end

function Waits.pause(run)
  if run.wake_at then wake_timer.clear(run.id) end
end

function Waits.clear(run)
  Waits.pause(run)
  run.wake_at, run.lapsed = nil, nil
end

return Waits
