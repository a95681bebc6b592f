-- The policies in force: those of every live supervisor at once, else the last that was published.
--
-- A policy is the hash `policy:DIGEST`, and never changes. Each field holds JSON, and a letter at the start of its name
-- says whose it is: see budgets/lua/limits.lua and workflow/lua/published.lua. The field `header` has
--   fields                 how many the policy has
--   keep_ms, keep_bytes    its retention
--   keep_dead_ms           that of dead jobs, if it bounds their age
--   prefix_lengths         of its group patterns, longest first
--   grouping               a digest of which handlers are in which groups
-- and the names that `queue status` lists.
-- The field `fleet` of the hash `meta` lists the policies in force. Each has its `pools`, one for each kind that runs
-- it: { queues, without }, the queues that it serves (all if absent) and the handlers that it cannot run.
-- `meta.policy_changes` counts the times that a policy has come or gone.

local Cache = require('store/lua/cache')
local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Functions = require('store/lua/functions')
local Hook = require('store/lua/hook')
local Timers = require('store/lua/timers')

local Policy = {
  -- The policies or their pools have changed. Gets the list of policies from before, which can still be read.
  changed = Hook.new(),
  -- A policy in force has been announced. Gets its digest, and whether its config has just been read.
  published = Hook.new(),
}
local fleet

-- How long a policy that was put waits to be put in force.
local UNUSED_MS = 600000

local function load_fleet(packed)
  local stored = packed and cmsgpack.unpack(packed) or { policies = {} }
  fleet = { packed = packed, policies = stored.policies, by_supervisor = stored.by_supervisor, memos = {} }
  Cache.table(Policy).fleet = fleet
end

Cache.opened.add(function()
  fleet = Cache.table(Policy).fleet
  if not fleet then load_fleet(Db.read('HGET', 'meta', 'fleet')) end
end)

function Policy.in_force() return fleet.policies end

-- A value that stays the same for as long as the same policies are in force.
function Policy.era() return fleet.memos end

-- Returns `compute`, remembering its result for each key while the same policies are in force.
function Policy.derive(compute)
  return function(key)
    local memo = fleet.memos[compute]
    if not memo then
      memo = {}
      fleet.memos[compute] = memo
    end
    local value = memo[key]
    if value == nil then
      value = compute(key)
      memo[key] = value
      Cache.count_item()
    end
    return value
  end
end

function Policy.text(digest, field) return Db.read('HGET', 'policy:' .. digest, field) end

function Policy.read(digest, field)
  local text = Policy.text(digest, field)
  return text and cjson.decode(text) or nil
end

-- A field's value in each of the policies that has it; by default in those in force.
function Policy.values(field, policies)
  local values = {}
  for _, policy in ipairs(policies or fleet.policies) do values[#values + 1] = Policy.read(policy.digest, field) end
  return values
end

local has_handler = Policy.derive(function(key) return Policy.text(string.match(key, '(.*)\t(.*)')) ~= false end)

-- For a policy in force.
function Policy.has_handler(digest, handler) return has_handler(digest .. '\td' .. handler) end

function Policy.is_complete(digest)
  local header = Policy.read(digest, 'header')
  return header and header.fields == Db.read('HLEN', 'policy:' .. digest)
end

function Policy.is_in_force(digest)
  for _, policy in ipairs(fleet.policies) do
    if policy.digest == digest then return true end
  end
  return false
end

local function discard_unless_needed(digest)
  if not Policy.is_in_force(digest) and Db.read('HEXISTS', 'pins', digest) == 0 then
    Db.write('UNLINK', 'policy:' .. digest)
  end
end

local discard_timer = Timers.define('p', discard_unless_needed)

-- Adds to a policy's pins. It stays for as long as it has any, so that a workflow run can keep its definition.
function Policy.pin(digest, count)
  local pins = (Db.read('HGET', 'pins', digest) or 0) + count
  if pins > 0 then return Db.write('HSET', 'pins', digest, string.format('%d', pins)) end
  Db.write('HDEL', 'pins', digest)
  discard_unless_needed(digest)
end

local function digests_of(policies)
  local digests = ''
  for _, policy in ipairs(policies) do digests = digests .. policy.digest end
  return digests
end

-- `pools` maps the digest of each complete policy to its list of pools.
function Policy.enforce(pools, by_supervisor)
  local policies, before = {}, fleet
  for digest, list in pairs(pools) do
    local header = Policy.read(digest, 'header')
    policies[#policies + 1] = { digest = digest, pools = list, prefix_lengths = header.prefix_lengths,
      keep_ms = header.keep_ms, keep_bytes = header.keep_bytes, keep_dead_ms = header.keep_dead_ms,
      grouping = header.grouping }
    discard_timer.clear(digest)
  end
  table.sort(policies, function(a, b) return a.digest < b.digest end)
  local packed = cmsgpack.pack({ policies = policies, by_supervisor = by_supervisor })
  if packed == before.packed then return end
  Db.write('HSET', 'meta', 'fleet', packed)
  load_fleet(packed)
  if digests_of(policies) ~= digests_of(before.policies) then
    -- Cached rows hold much that follows from the policies.
    Cache.discard()
    Call.meta.policy_changes = Call.meta.policy_changes + 1
  else
    fleet.memos = before.memos
  end
  Policy.changed.run(before.policies)
  for _, policy in ipairs(before.policies) do discard_unless_needed(policy.digest) end
end

-- queue_policy_put DIGEST [FIELD VALUE]...
-- Stores a piece of a policy, which is dropped again if nobody puts it in force. It `updates`, since a supervisor must
-- be able to join a full Redis in order to empty it.
Functions.register('policy_put', 'updates', function(arguments)
  local digest = table.remove(arguments, 1)
  Db.write_all('HSET', 'policy:' .. digest, arguments)
  discard_timer.set(digest, Call.now + UNUSED_MS)
  return {}
end)

-- queue_policy_offer DIGEST
-- From a command, other than `work`, that has a config file: its policy holds until a supervisor has published one.
-- Returns 'missing' if the policy must be put first (queue_policy_put, then this again), else 'ok'.
Functions.register('policy_offer', 'updates', function(arguments)
  local digest = arguments[1]
  if fleet.by_supervisor or Policy.is_in_force(digest) then return 'ok' end
  if not Policy.is_complete(digest) then return 'missing' end
  Policy.enforce({ [digest] = {} }, false)
  Policy.published.run(digest, true)
  return 'ok'
end)

return Policy
