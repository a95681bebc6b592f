-- Messages to every supervisor on the channel `pools`, published as the call ends. One may be lost, so whatever a hint
-- says is also found by a heartbeat or a claim.

local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Phases = require('store/lua/phases')

local Hints = {}
local hints = {}

Phases.begin.add(function()
  if next(hints) then hints = {} end
end)

-- A call sends each text once.
function Hints.send(text) hints[text] = text end

-- A job may have become claimable.
function Hints.wake() hints.wake = 'wake' end

-- Asks for maintenance at that time; see store/lua/maintenance.lua.
function Hints.due(at)
  if at < Call.meta.due then
    Call.meta.due = at
    hints.due = string.format('due %d', math.max(0, at - Call.now))
  end
end

Phases.save.add(function()
  for _, text in pairs(hints) do Db.publish('pools', text) end
end)

return Hints
