-- A lane is the waiting jobs of one route, oldest first: the sorted set `lane:TAG` of their entries. It is either ready
-- in its set or parked on the account that holds it back, where it costs nothing until that account loosens.

local Lanes = {}
local unplaced
local arrivals -- lanes that turned ready in this call

local LANES = {
  key = 'lanes',
  fields = {
    'name', 'count',
    'head', 'cost', 'tokens', 'solo', -- the stamp of the oldest job, and what its extras say
    'turn_id', 'filed', 'score', -- see Turns and Sets
    'parked', 'held', -- the account that it is parked on, and whether that will pass
    'reserved', 'holds', -- see Reservations
    'skipped', -- a claimant has left its head to another supervisor, and must hear when that is gone
  },
  revive = function(lane, tag)
    lane.tag, lane.route, lane.was_ready = tag, Job.route(lane.name), lane.filed
    lane.priority = lane.route.priority
  end,
}

Call.on_begin(function() unplaced, arrivals = {}, {} end)

function Lanes.key(tag) return prefix .. 'lane:' .. tag end

function Lanes.get(tag) return Rows.get(LANES, tag) end

-- Has the lane put in its place by the next `settle`. Lanes are placed in order, which gives newcomers their turns.
function Lanes.touch(lane)
  if not lane.touched then
    lane.touched = true
    Call.spend(5)
    unplaced[#unplaced + 1] = lane
  end
end

-- The sorted set `heads:QUEUE` has each lane's tag, by when its head began to wait. Returns the first and that time.
function Lanes.longest_waiting(queue)
  return unpack(redis.call('ZRANGE', prefix .. 'heads:' .. queue, 0, 0, 'WITHSCORES'))
end

local function set_head(lane, entry)
  local stamp = entry and Job.stamp_of(entry)
  local extras = entry and Job.extras_of(entry) or {}
  lane.head_since = stamp and Job.waits_since(stamp, extras)
  if stamp ~= lane.head then
    Reservations.drop(lane)
    if lane.skipped then Call.hint('wake') end
    lane.skipped = nil
  end
  lane.head, lane.cost, lane.tokens, lane.solo, lane.head_unknown = stamp, extras.cost, extras.tokens, extras.solo, nil
end

local function count_jobs(lane, count)
  lane.count = lane.count + count
  Lanes.touch(lane)
end

-- `scored` is the entries, oldest first, each after a '0'.
function Lanes.add(route, scored)
  local lane = Lanes.get(route.tag)
  if not lane then
    lane = Rows.create(LANES, route.tag, { name = route.name, count = 0 })
    Sets.count_lanes(route, 1)
    Index.add('lane_index', route.queue .. '\t' .. route.tag)
  end
  Call.each('ZADD', Lanes.key(route.tag), scored)
  if not lane.head_unknown and (not lane.head or Job.time_of(scored[2]) < Job.time_of(lane.head)) then
    if lane.filed then Call.hint('wake') end
    set_head(lane, scored[2])
  end
  count_jobs(lane, #scored / 2)
end

function Lanes.find(id)
  local lane, stamp = Lanes.get(Job.tag_of(id)), Job.stamp_of(id)
  local entry = lane and redis.call('ZRANGEBYLEX', Lanes.key(lane.tag), '[' .. stamp, '(' .. stamp .. '~')[1]
  return entry and Job.parse(lane.route, entry) or nil
end

function Lanes.remove(job)
  local lane, stamp = Lanes.get(job.route.tag), Job.stamp_of(job.id)
  redis.call('ZREMRANGEBYLEX', Lanes.key(lane.tag), '[' .. stamp, '(' .. stamp .. '~')
  if stamp == lane.head then
    lane.head_unknown = true
    if lane.filed then Call.hint('wake') end
  end
  count_jobs(lane, -1)
end

function Lanes.oldest(lane, count)
  return redis.call('ZRANGE', Lanes.key(lane.tag), '0', string.format('%d', count - 1))
end

-- Removes the oldest jobs, given the entry that follows them.
function Lanes.shift(lane, count, following)
  redis.call('ZREMRANGEBYRANK', Lanes.key(lane.tag), '0', string.format('%d', count - 1))
  set_head(lane, following)
  count_jobs(lane, -count)
end

local function set_parking(lane, account, held)
  local set = Sets.of(lane.route)
  set.held = set.held + (held and 1 or 0) - (lane.held and 1 or 0)
  lane.held = held or nil
  if lane.parked == (account and account.id) then return end
  if lane.parked then
    local before = Accounts.get(lane.parked)
    before.parked = before.parked - 1
    Index.remove('parked', lane.parked .. '\t' .. lane.tag)
  end
  lane.parked = account and account.id
  if account then
    account.parked = account.parked + 1
    Index.add('parked', account.id .. '\t' .. lane.tag)
  end
end

-- What the lane may be parked on: an obstacle of its own, in the same account under every live definition of its
-- handler. It notes when a rate in the way opens. Returns the obstacle, if any, and the terms that it was found on.
function Lanes.obstacle(lane)
  local first, first_terms
  for _, definition in ipairs(Policy.definitions(lane.route.handler)) do
    local terms = Terms.of(lane.route, definition, lane, lane)
    local obstacle = Terms.lane_obstacle(terms)
    if not obstacle or first and first.account ~= obstacle.account then return nil, terms end
    -- An oversized head must be met by a claim, which moves it aside.
    if obstacle.kind ~= 'closed' and Terms.oversized(terms) then return nil, terms end
    if obstacle.rate and obstacle.kind ~= 'closed' then
      Accounts.open_at(obstacle.account, Gate.opens(obstacle.account, obstacle.rate, lane, terms.tokens))
    end
    if not first or first.kind == 'closed' then first, first_terms = obstacle, terms end
  end
  return first, first_terms
end

function Lanes.park(lane, obstacle)
  local passing = obstacle.kind ~= 'closed'
  if lane.parked ~= obstacle.account.id then Accounts.defers(obstacle.account, obstacle.setting) end
  Sets.remove(lane)
  Reservations.drop(lane, passing and obstacle.account)
  set_parking(lane, obstacle.account, passing)
  lane.was_ready = nil
end

function Lanes.file(lane) Sets.file(lane, Sets.score(lane, Turns.of(lane))) end

local function close_lane(lane)
  Sets.remove(lane)
  set_parking(lane, nil)
  Turns.leave(lane)
  Sets.count_lanes(lane.route, -1)
  Index.remove('lane_index', lane.route.queue .. '\t' .. lane.tag)
  Index.remove('heads:' .. lane.route.queue, lane.tag)
  Rows.drop(LANES, lane.tag)
end

local function place_lane(lane)
  lane.touched = nil
  if lane.head_unknown then set_head(lane, Lanes.oldest(lane, 1)[1]) end
  if lane.count == 0 then return close_lane(lane) end
  if lane.head_since then
    redis.call('ZADD', prefix .. 'heads:' .. lane.route.queue, string.format('%d', lane.head_since), lane.tag)
    lane.head_since = nil
  end
  local obstacle, terms = Lanes.obstacle(lane)
  if not lane.turn_id then Turns.join(lane, terms.owner) end
  -- A lane that is short stays ready until its turn comes, since only then may it reserve.
  if obstacle and (obstacle.kind ~= 'short' or Reservations.holds(lane, obstacle.account)) then
    return Lanes.park(lane, obstacle)
  end
  set_parking(lane, nil)
  if not lane.was_ready then arrivals[lane] = true end
  Lanes.file(lane)
end

local RECHECKS_A_CALL = 32

local function recheck_parked(account)
  if Call.spent() then
    account.recheck_after = account.recheck_after or ''
    return Timers.set('k', account.id, now)
  end
  local start = account.id .. '\t'
  local members = Index.after('parked', account.recheck_after or '', RECHECKS_A_CALL, start)
  for _, member in ipairs(members) do Lanes.touch(Lanes.get(string.sub(member, #start + 1))) end
  local unfinished = #members == RECHECKS_A_CALL
  if unfinished then
    account.recheck_after = members[#members]
  else
    account.recheck_after, account.recheck_again = account.recheck_again and '', nil
  end
  if account.recheck_after then Timers.set('k', account.id, now) end
end

Timers.on('k', function(id) recheck_parked(Accounts.get(id)) end)

-- Brings the ready sets up to date with all that this call has done so far.
function Lanes.settle()
  repeat
    for account in pairs(Accounts.take_loosened()) do
      if account.recheck_after then
        account.recheck_again = true
      elseif account.parked > 0 then
        recheck_parked(account)
      end
      if account.kind == 'q' then Sets.queue_changed(account) end
    end
    local lanes = unplaced
    unplaced = {}
    for _, lane in ipairs(lanes) do place_lane(lane) end
  until not lanes[1]
end

Call.on_commit(function()
  Lanes.settle()
  for lane in pairs(arrivals) do
    if lane.filed then Call.hint('wake') end
  end
end)
