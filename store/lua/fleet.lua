-- The supervisors. Each has a lease that covers all jobs of its workers, and any may reap another's.
--   `members`      its row: digest (of its policy), queues, without, lease, beat, draining, identity
--   `leases`       when each runs out          `reports`   what it last said of itself, for `queue status`
--   `workers:ID`   the number of each worker's last call; the field `member` is there while the lease holds,
--                  and `alone` is the last job that it was given to run alone
--   `leaving`      those whose jobs are still being put back, with the cursor

local Fleet = {}

local MEMBERS = {
  key = 'members',
  fields = { 'digest', 'queues', 'without', 'lease', 'beat', 'draining', 'identity', 'graced', 'number' },
}
local LEAVING = { key = 'leaving', fields = { 'cursor', 'kind' } }

function Fleet.workers_key(supervisor) return prefix .. 'workers:' .. supervisor end

function Fleet.members() return Rows.all(MEMBERS) end

local function as_set(list)
  local set = {}
  for _, name in ipairs(list) do set[name] = true end
  return set
end

local function digests_in_force()
  local digests = {}
  for i, policy in ipairs((Policy.in_force())) do digests[i] = policy.digest end
  return table.concat(digests, ' ')
end

local function enforce(crews, by_supervisor)
  local before, groupings = digests_in_force(), {}
  for _, policy in ipairs((Policy.in_force())) do groupings[policy.grouping] = true end
  if not Policy.enforce(crews, by_supervisor) then return end
  if digests_in_force() == before then return Sweep.start('reserved') end
  -- Groups that the config names go first: there may be many parked tenants to look over.
  for _, header in ipairs(Policy.values('header')) do
    for _, group in ipairs(header.groups) do Accounts.open_up(Accounts.get('g' .. group)) end
  end
  local regrouped = false
  for _, policy in ipairs((Policy.in_force())) do regrouped = regrouped or not groupings[policy.grouping] end
  Sweep.start('reserved', 'queues', 'parked', 'index:waiting', regrouped and 'running' or nil)
  Call.due(now)
end

-- With no member left, the policy that was published last stays in force.
local function enforce_members()
  local crews, seen = {}, {}
  for _, member in pairs(Fleet.members()) do
    if member then
      crews[member.digest] = crews[member.digest] or {}
      local signature = cjson.encode({ member.digest, member.queues or false, member.without })
      if not member.draining and not seen[signature] then
        seen[signature] = true
        table.insert(crews[member.digest], { queues = member.queues and as_set(member.queues),
          without = as_set(member.without) })
      end
    end
  end
  if not next(crews) then
    local policies = Policy.in_force()
    crews[policies[1].digest] = {}
  end
  enforce(crews, true)
end

-- Puts back some of the jobs that `how(job)` gives an outcome for. Returns the cursor for more.
function Fleet.put_back(cursor, how)
  repeat
    cursor = Running.scan(cursor, function(job)
      local outcome = how(job)
      if outcome then
        Call.spend(3)
        Outcomes.apply(job, outcome)
      end
    end)
  until not cursor or Call.spent()
  return cursor
end

-- Returns whether all of the supervisor's jobs are back.
local function finish_leaving(id)
  local leaving = Rows.get(LEAVING, id)
  if not leaving then return true end
  leaving.cursor = Fleet.put_back(leaving.cursor, function(job)
    return job.ticket.supervisor == id and { kind = leaving.kind }
  end)
  if leaving.cursor then Timers.set('l', id, now) else Rows.drop(LEAVING, id) end
  return not leaving.cursor
end

Timers.on('l', finish_leaving)

function Fleet.remove(id, died)
  local member = Rows.get(MEMBERS, id)
  if not member then return end
  Rows.drop(MEMBERS, id)
  redis.call('DEL', Fleet.workers_key(id))
  redis.call('ZREM', prefix .. 'leases', id)
  redis.call('HDEL', prefix .. 'reports', id)
  if not Rows.get(LEAVING, id) then
    Rows.create(LEAVING, id, { cursor = '', kind = died and not member.draining and 'died' or 'interrupted' })
  end
  finish_leaving(id)
  enforce_members()
end

-- When no supervisor has been heard for a while, the store may have been out of reach, and everyone gets a whole lease
-- to come back. A newcomer cannot tell that from an empty fleet, so on its word each member gets that only once.
local function forgive_silence(witness)
  local silence = now - (state.heard_at or now)
  state.heard_at = now
  if witness and silence <= 1.5 * witness.beat then return end
  for id, member in pairs(Fleet.members()) do
    if member and (witness or not member.graced and silence > 1.5 * member.beat) then
      member.graced = true
      redis.call('ZADD', prefix .. 'leases', 'GT', now + member.lease, id)
    end
  end
end

-- A death counts against every job that a host has claimed, started or not, so it gets one suspect at a time.
function Fleet.give_alone(supervisor, id) redis.call('HSET', Fleet.workers_key(supervisor), 'alone', id) end

function Fleet.still_runs_alone(supervisor, id)
  local job = Running.get(id)
  if job and job.ticket.supervisor == supervisor then return true end
  redis.call('HDEL', Fleet.workers_key(supervisor), 'alone')
  return false
end

-- Returns the member, or nothing if its lease has been taken away.
function Fleet.renew(id)
  local member = Rows.get(MEMBERS, id)
  if not member then return nil end
  forgive_silence(member)
  member.graced = nil
  redis.call('ZADD', prefix .. 'leases', now + member.lease, id)
  return member
end

-- Returns the supervisor that it removed, if any, and when the next lease runs out.
function Fleet.reap()
  local expired = redis.call('ZRANGEBYSCORE', prefix .. 'leases', '-inf', now - 1, 'LIMIT', 0, 1)[1]
  if expired then Fleet.remove(expired, true) end
  return expired, Index.earliest('leases') + 1
end

-- queue_join ID MEMBER
-- Joins the fleet, or changes what the supervisor runs. MEMBER is its row as JSON, with `publishes` if it has just
-- read its config. Returns 'missing' if its policy must be put first,
-- 'again' while the jobs of its lost lease are being put back, else 'joined' or 'updated', the handlers'
-- profiles as JSON and then each other member's id and identity.
-- A call that one with a higher `number` has overtaken does nothing.
Call.register('join', 'drains', function(arguments)
  local id, row = arguments[1], cjson.decode(arguments[2])
  if not Policy.is_complete(row.digest) then return { 'missing' } end
  local known = Rows.get(MEMBERS, id)
  if not finish_leaving(id) or known and (known.number or 0) > (row.number or 0) then return { 'again' } end
  if not known then forgive_silence(nil) end
  Rows.create(MEMBERS, id, row)
  redis.call('HSET', Fleet.workers_key(id), 'member', 1)
  Fleet.renew(id)
  enforce_members()
  Published.note(row.digest, row.publishes)
  local profiles, flat = {}, redis.call('HGETALL', prefix .. 'profiles')
  for i = 1, #flat, 2 do profiles[flat[i]] = flat[i + 1] end
  local reply = { known and 'updated' or 'joined', cjson.encode(profiles) }
  for other, member in pairs(Fleet.members()) do
    if member and other ~= id then
      table.insert(reply, other)
      table.insert(reply, member.identity)
    end
  end
  return reply
end)

-- queue_leave ID HOW
-- Ends a lease now. HOW is 'died' when a neighbour has seen that the supervisor's processes are gone, else 'left'.
Call.register('leave', 'drains', function(arguments)
  Fleet.remove(arguments[1], arguments[2] == 'died')
  return {}
end)

-- queue_policy_offer DIGEST
-- From any other command that has a config file (see budgets/policy.hpp): its policy holds until a supervisor has
-- published one. Returns 'missing' if it must be put first (queue_policy_put, then this again), else 'ok'.
Call.register('policy_offer', 'drains', function(arguments)
  local _, by_supervisor = Policy.in_force()
  if by_supervisor or digests_in_force() == arguments[1] then return 'ok' end
  if not Policy.is_complete(arguments[1]) then return 'missing' end
  enforce({ [arguments[1]] = {} }, false)
  Published.note(arguments[1], true)
  return 'ok'
end)
