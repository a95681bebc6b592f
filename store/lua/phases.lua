-- The phases of a call, each a hook. `begin` runs before the function's body. A function that may write then has the
-- rest run, in the order of COMMIT, after which store/lua/db.lua makes its writes.

local Hook = require('store/lua/hook')

local Phases = {
  begin = Hook.new(), -- modules reset what they hold for one call
  retain = Hook.new(), -- the records of the jobs that ended are kept, and old ones dropped
  place = Hook.new(), -- each lane that changed is made ready or parked
  rank = Hook.new(), -- lane sets and queues are put in order of their turns
  tally = Hook.new(), -- each cached row that has changed is brought up to date, as with an account's timer
  save = Hook.new(), -- what has been gathered is written, and hints are published
}

-- A phase may leave work for later ones, never for an earlier one.
local COMMIT = { Phases.retain, Phases.place, Phases.rank, Phases.tally, Phases.save }

function Phases.commit()
  for i = 1, #COMMIT do COMMIT[i].run() end
end

return Phases
