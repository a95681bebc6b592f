-- What a supervisor calls to join the fleet, stay in it and leave it. Requests and answers are JSON.

local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Functions = require('store/lua/functions')
local Hook = require('store/lua/hook')
local Maintenance = require('store/lua/maintenance')
local Members = require('fleet/lua/members')
local Policy = require('fleet/lua/policy')

local Membership = {
  -- Gets the answer to a heartbeat, to add to, and the supervisor's id and report.
  heartbeat = Hook.new(),
}

-- queue_join ID MEMBER
-- Joins the fleet, or changes what the supervisor runs. MEMBER is its row, with its own `clock`, and with `publishes`
-- if it has just read its config. Returns
--   'missing'                if its policy must be put first
--   'again'                  while the jobs of its lost lease are being put back, or if a later call has overtaken this
--   'joined' or 'updated'    then the handlers' profiles, then each other member's id and identity
Functions.register('join', 'updates', function(arguments)
  local id, row = arguments[1], cjson.decode(arguments[2])
  if not Policy.is_complete(row.digest) then return { 'missing' } end
  local known = Members.get(id)
  if Members.still_leaving.first(id) or known and (known.number or 0) > (row.number or 0) then return { 'again' } end
  Members.put(id, row, row.clock)
  Policy.published.run(row.digest, row.publishes)
  local profiles, flat = {}, Db.read('HGETALL', 'profiles')
  for i = 1, #flat, 2 do profiles[flat[i]] = flat[i + 1] end
  local reply = { known and 'updated' or 'joined', cjson.encode(profiles) }
  for other, member in pairs(Members.all()) do
    if member and other ~= id then
      table.insert(reply, other)
      table.insert(reply, member.identity)
    end
  end
  return reply
end)

-- queue_beat ID REPORT [HANDLER PROFILE]... [CLOCK]
-- Renews the lease, ends one that has run out, and does maintenance. Returns { lost } if the lease is gone, else
-- { next_ms, reaped, last_join }: when something next falls due, the supervisor whose lease it ended, and the number of
-- the caller's latest queue_join; and what the listeners of `heartbeat` add.
Functions.register('beat', 'updates', function(arguments)
  local id, pool_ms = arguments[1], #arguments % 2 == 1 and tonumber(table.remove(arguments)) or nil
  if not Members.renew(id, pool_ms) then return cjson.encode({ lost = true }) end
  Db.write('HSET', 'reports', id, arguments[2])
  Db.write_all('HSET', 'profiles', { unpack(arguments, 3) })
  local reaped, next_expiry = Members.reap()
  Maintenance.run()
  local answer = { next_ms = math.max(0, math.min(Call.meta.due, next_expiry) - Call.now), reaped = reaped,
    last_join = Members.get(id).number }
  Membership.heartbeat.run(answer, id, arguments[2])
  return cjson.encode(answer)
end)

-- queue_leave ID HOW
-- Ends a lease now. HOW is 'died' when a neighbour has seen that the supervisor's processes are gone, else 'left'.
Functions.register('leave', 'updates', function(arguments)
  Members.remove(arguments[1], arguments[2] == 'died')
  return {}
end)

return Membership
