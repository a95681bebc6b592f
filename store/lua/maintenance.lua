-- Work that falls due with time, when the clock reaches `meta.due`. Supervisors wake for it, and any call that writes
-- does some, so that a store without a supervisor stays true as well.

local Call = require('store/lua/call')
local Functions = require('store/lua/functions')
local Hints = require('store/lua/hints')
local Phases = require('store/lua/phases')

local Maintenance = {}
local tasks = {}

-- `task()` does a bounded amount of what is due, and returns when it next has something to do.
function Maintenance.add(task) tasks[#tasks + 1] = task end

function Maintenance.is_due() return Call.meta.due <= Call.now end

function Maintenance.run()
  if not Maintenance.is_due() then return end
  Call.meta.due = Call.NEVER
  for i = 1, #tasks do Hints.due(tasks[i]()) end
  -- Placing lanes can leave more to do, which the caller may want to report.
  Phases.place.run()
end

-- maintain
-- Does some maintenance. Returns 1 if more is due. A command that reads calls it first, a few times at most.
Functions.register('maintain', 'updates', function()
  Maintenance.run()
  return Maintenance.is_due() and 1 or 0
end)

return Maintenance
