-- Work that falls due with time. Supervisors wake for it, and any call that writes lends a hand, so that a store
-- without a supervisor stays true as well.

local Chores = {}

function Chores.run()
  if now < state.due then return end
  -- Whatever is set while they run is found again below, and needs no hint.
  local due = math.min(Timers.fire(), Jobs.promote(), Retention.expire(), Sweep.carry_on() and now or NEVER,
    Walks.carry_on())
  Lanes.settle()
  state.due = NEVER
  Call.due(math.min(due, Index.earliest('timers')))
end

-- queue_chores
-- Does some of what is due. Returns 1 if more is. A command that reads calls it first, a few times at most.
Call.register('chores', 'drains', function()
  Chores.run()
  return state.due <= now and 1 or 0
end)
