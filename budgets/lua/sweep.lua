-- After the policy, the fleet or a pause has changed, looks again at all that was put away under the old one, a few
-- at a time. `state.sweeps` holds where each unfinished sweep carries on.

local Sweep = {}

local SWEEPS = {}

-- `step(cursor)` does a little and returns the next cursor, or nothing at the end. The first cursor is ''.
-- Those defined later are shorter and more urgent, and go first.
function Sweep.define(name, step) SWEEPS[#SWEEPS + 1] = { name = name, step = step } end

local function over_index(name, visit)
  Sweep.define(name, function(after)
    local members = Index.after(name, after, 16)
    for _, member in ipairs(members) do visit(member) end
    return members[16]
  end)
end

over_index('index:waiting', function(id)
  local job = Records.get(id)
  Call.spend(2)
  if not Terms.oversized_for_all(job.route, job.extras) then
    Records.remove(job)
    Lanes.add(job.route, { '0', Job.entry(job) })
  end
end)

over_index('parked', function(member) Lanes.touch(Lanes.get(string.match(member, '\t(.*)'))) end)

over_index('queues', function(name) Accounts.open_up(Accounts.get('q' .. name)) end)

over_index('reserved', function(tag)
  local lane = Lanes.get(tag)
  if not Reservations.is_live(lane) then Reservations.drop(lane) end
  Lanes.touch(lane)
end)

-- Returns whether there is more to do.
function Sweep.carry_on()
  for i = #SWEEPS, 1, -1 do
    local sweep = SWEEPS[i]
    while state.sweeps and state.sweeps[sweep.name] do
      state.sweeps[sweep.name] = sweep.step(state.sweeps[sweep.name])
      if not next(state.sweeps) then state.sweeps = nil end
      Call.spend(16)
      if Call.spent() then return state.sweeps ~= nil end
    end
  end
  return false
end

function Sweep.is_under_way(name) return state.sweeps ~= nil and state.sweeps[name] ~= nil end

-- Starts the sweeps of those names.
function Sweep.start(...)
  state.sweeps = state.sweeps or {}
  for _, name in ipairs({ ... }) do state.sweeps[name] = '' end
  if Sweep.carry_on() then Call.due(now) end
  Call.hint('wake')
end
