-- The supervisors. Each has a lease that covers all jobs of its workers, and any of them may end another's that has run
-- out, so there is no leader. Leases go by the steady clock.
--   `members`      each one's row
--   `leases`       when each lease runs out
--   `reports`      what each last said of itself, for `queue status`

local CachedRows = require('store/lua/cached_rows')
local Call = require('store/lua/call')
local Clock = require('store/lua/clock')
local Db = require('store/lua/db')
local Hook = require('store/lua/hook')
local Index = require('store/lua/index')
local Policy = require('fleet/lua/policy')
local Rows = require('store/lua/rows')

local Members = {
  -- One has joined, left, or changed what it runs. Gets how many there are.
  changed = Hook.new(),
  -- Gets the supervisor's id, and whether it died without warning.
  lease_ended = Hook.new(),
  -- Gets the id of one that wants to join. A listener returns true while it is still clearing up after the last lease.
  still_leaving = Hook.new(),
}

local MEMBERS = {
  key = 'members',
  fields = {
    'digest', -- of its policy
    'queues', 'without', -- the queues that it serves (all if absent), and the handlers that it cannot run
    'lease', 'beat', -- the length of its lease, and the time between its heartbeats
    'draining',
    'identity', -- lets a neighbour on its host see that it has died
    'graced', -- its lease has been extended without a heartbeat
    'number', -- of its latest queue_join
    'most', -- see jobs/lua/sizes.lua
  },
}

-- Apart from the member's row, as each call of its workers reads it.
local ANCHORS = CachedRows.define({
  letter = 'c',
  fields = { 'anchor' },
  blank = function(id) return { id = id } end,
  is_blank = function(row) return not row.anchor end,
})

-- For Clock.witness.
function Members.anchor(id) return ANCHORS.get(id).anchor end

local function set_anchor(id, anchor)
  local row = ANCHORS.get(id)
  row.anchor = anchor
  ANCHORS.change(row)
end

function Members.get(id) return Rows.get(MEMBERS, id) end

-- By id; false stands for one that has left in this call.
function Members.all() return Rows.all(MEMBERS) end

-- Negative once the lease has run out.
function Members.lease_left(id) return Db.read('ZSCORE', 'leases', id) - Clock.steady end

function Members.report(id) return Db.read('HGET', 'reports', id) or nil end

-- Whether the member takes jobs, has the route's handler and serves its queue. It may still be unable to run them.
function Members.serves(member, route)
  if member.draining or not Policy.has_handler(member.digest, route.handler) then return false end
  for _, queue in ipairs(member.queues or { route.queue }) do
    if queue == route.queue then return true end
  end
  return false
end

local function as_set(list)
  local set = {}
  for _, name in ipairs(list) do set[name] = true end
  return set
end

-- With no member left, the policy that was published last stays in force.
local function enforce_policies()
  local pools, seen, count = {}, {}, 0
  for _, member in pairs(Members.all()) do
    if member then
      count, pools[member.digest] = count + 1, pools[member.digest] or {}
      local signature = cjson.encode({ member.digest, member.queues or false, member.without })
      if not member.draining and not seen[signature] then
        seen[signature] = true
        table.insert(pools[member.digest], { queues = member.queues and as_set(member.queues),
          without = as_set(member.without) })
      end
    end
  end
  if not next(pools) then
    pools[Policy.in_force()[1].digest] = {}
    Clock.lose_witnesses()
  end
  Policy.enforce(pools, true)
  Members.changed.run(count)
end

local function extend_lease(id, member) Db.write('ZADD', 'leases', Clock.steady + member.lease, id) end

-- When no supervisor has been heard for a while, the store may have been out of reach, so each gets a whole lease to
-- come back. A newcomer (no `returner`) cannot tell that from a dead fleet, so on its word each gets that only once.
local function forgive_silence(returner)
  local silence = Call.now - (Call.meta.heard_at or Call.now)
  Call.meta.heard_at = Call.now
  if returner and silence <= 1.5 * returner.beat then return end
  for id, member in pairs(Members.all()) do
    if member and (returner or not member.graced and silence > 1.5 * member.beat) then
      member.graced = true
      extend_lease(id, member)
    end
  end
end

-- `pool_ms` is the supervisor's own clock.
local function witness(id, pool_ms)
  local anchor = Clock.witness(pool_ms, Members.anchor(id))
  if anchor then set_anchor(id, anchor) end
end

local function renew(id, member)
  forgive_silence(member)
  member.graced = nil
  extend_lease(id, member)
end

-- Returns false if the lease has been ended.
function Members.renew(id, pool_ms)
  local member = Members.get(id)
  if not member then return false end
  witness(id, pool_ms)
  renew(id, member)
  return true
end

-- Adds the member, or replaces its row.
function Members.put(id, row, pool_ms)
  local is_new = not Members.get(id)
  if is_new then Clock.doubt(1.5 * row.beat) end
  witness(id, pool_ms)
  if is_new then forgive_silence(nil) end
  renew(id, Rows.create(MEMBERS, id, row))
  enforce_policies()
end

function Members.remove(id, died)
  local member = Members.get(id)
  if not member then return end
  Rows.drop(MEMBERS, id)
  set_anchor(id, nil)
  Db.write('ZREM', 'leases', id)
  Db.write('HDEL', 'reports', id)
  Members.lease_ended.run(id, died and not member.draining)
  enforce_policies()
end

-- Ends one lease that has run out. Returns that supervisor, if any, and when the next lease runs out.
function Members.reap()
  local expired = Index.due('leases', Clock.steady - 1, 1)[1]
  if expired then Members.remove(expired, true) end
  return expired, Clock.from_steady(Index.earliest('leases') + 1)
end

return Members
