-- A sweep looks again at everything of one kind, a few in each call, as after a change of limits.
-- `meta.sweeps` holds the cursor of each unfinished sweep, and `meta.sweeps_again` those that must then start over.

local Call = require('store/lua/call')
local Hints = require('store/lua/hints')
local Index = require('store/lua/index')
local Maintenance = require('store/lua/maintenance')

local Sweep = {}
local sweeps = {} -- in order of rank

local MEMBERS_A_STEP = 16

-- `step(cursor)` does a little and returns the next cursor, or nothing at the end. The first cursor is ''.
-- Sweeps of lower `rank` go first.
function Sweep.define(name, rank, step)
  local place = #sweeps + 1
  while place > 1 and sweeps[place - 1].rank > rank do sweeps[place], place = sweeps[place - 1], place - 1 end
  sweeps[place] = { name = name, rank = rank, step = step }
end

-- A sweep that calls `visit(member)` for each member of the index of that name.
function Sweep.define_over_index(name, rank, visit)
  Sweep.define(name, rank, function(after)
    local members = Index.after(name, after, MEMBERS_A_STEP)
    for _, member in ipairs(members) do visit(member) end
    return members[MEMBERS_A_STEP]
  end)
end

function Sweep.is_under_way(name) return Call.meta.sweeps ~= nil and Call.meta.sweeps[name] ~= nil end

-- Returns when there is more to do.
local function carry_on()
  local meta = Call.meta
  for _, sweep in ipairs(sweeps) do
    while Sweep.is_under_way(sweep.name) do
      meta.sweeps[sweep.name] = sweep.step(meta.sweeps[sweep.name])
      if not meta.sweeps[sweep.name] and meta.sweeps_again and meta.sweeps_again[sweep.name] then
        meta.sweeps[sweep.name], meta.sweeps_again[sweep.name] = '', nil
      end
      if not next(meta.sweeps) then meta.sweeps, meta.sweeps_again = nil, nil end
      Call.spend(16)
      if Call.is_spent() then return meta.sweeps and Call.now or Call.NEVER end
    end
  end
  return Call.NEVER
end

Maintenance.add(carry_on)

-- Starts the sweeps of those names, from their beginning.
function Sweep.start(...)
  local meta = Call.meta
  meta.sweeps = meta.sweeps or {}
  for _, name in ipairs({ ... }) do meta.sweeps[name] = '' end
  Hints.due(carry_on())
  Hints.wake()
end

-- Has maintenance make a whole pass. One that is under way ends first, so that many requests cannot keep a sweep from
-- its end.
function Sweep.ask_for(name)
  local meta = Call.meta
  if Sweep.is_under_way(name) then
    meta.sweeps_again = meta.sweeps_again or {}
    meta.sweeps_again[name] = true
  else
    meta.sweeps = meta.sweeps or {}
    meta.sweeps[name] = ''
  end
  Hints.due(Call.now)
end

return Sweep
