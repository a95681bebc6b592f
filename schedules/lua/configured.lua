-- The schedules that configs define. schedules/policy.cpp puts them in a policy as these fields:
--   Sd and a name      its definition; see schedules/lua/schedules.lua
--   Sp and a name      its payload
--   Sn and a number    a few of the names, from 0 on
-- The field `schedule_policies` of the hash `meta` lists the policies in force that have schedules, newest first.

local Db = require('store/lua/db')
local Phases = require('store/lua/phases')
local Policy = require('fleet/lua/policy')

local Configured = {}
local deciding -- for the rest of the call

Phases.begin.add(function() deciding = nil end)

local function listed()
  local packed = Db.read('HGET', 'meta', 'schedule_policies')
  return packed and cmsgpack.unpack(packed) or {}
end

-- The digests of the policies whose schedules fire, newest first. Pools that are shutting down have a say only if
-- there is no other.
local function deciding_policies()
  if deciding then return deciding end
  local is_served, any_served = {}, false
  for _, policy in ipairs(Policy.in_force()) do
    is_served[policy.digest], any_served = policy.pools[1] ~= nil, any_served or policy.pools[1] ~= nil
  end
  deciding = {}
  for _, digest in ipairs(listed()) do
    if is_served[digest] == any_served then deciding[#deciding + 1] = digest end
  end
  return deciding
end

-- For when the policies have changed, or that one has been announced. A policy that a supervisor only repeats after an
-- outage is not new, and displaces nothing. Returns false if no policy has or had a schedule.
function Configured.note_policies(announced, is_new)
  local before, after, seen = listed(), {}, {}
  local function keep(digest)
    if not seen[digest] and Policy.is_in_force(digest) and Policy.text(digest, 'Sn0') then
      after[#after + 1] = digest
    end
    seen[digest] = true
  end
  if is_new then keep(announced) end
  for _, digest in ipairs(before) do keep(digest) end
  if announced then keep(announced) end
  if not before[1] and not after[1] then return false end
  Db.write('HSET', 'meta', 'schedule_policies', cmsgpack.pack(after))
  deciding = nil
  return true
end

-- The newest definition of that name, with the digest of its `policy`.
function Configured.definition(name)
  for _, digest in ipairs(deciding_policies()) do
    local definition = Policy.read(digest, 'Sd' .. name)
    if definition then
      definition.policy = digest
      return definition
    end
  end
end

function Configured.payload(name, definition) return Policy.read(definition.policy, 'Sp' .. name) end

-- That piece of each policy's names. It is empty past the last.
function Configured.names(piece)
  local names = {}
  for _, digest in ipairs(deciding_policies()) do
    for _, name in ipairs(Policy.read(digest, 'Sn' .. piece) or {}) do names[#names + 1] = name end
  end
  return names
end

return Configured
