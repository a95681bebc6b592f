-- A set is the lanes of one queue, handler, step group and class. Its ready lanes are the sorted set `ready:SET`, by
-- priority, then reservations, then turn. A member is the id of the lane's head, so ties go to the oldest job.

local Sets = {}
local reordered -- sets whose `top` is out of date
local changed_queues

local SETS = {
  key = 'sets:',
  fields = {
    'lanes', 'ready',
    'held', -- lanes that are parked behind something that will pass
    'top', 'top_score',
  },
  revive = function(set, name) set.name, set.route = name, Job.route_of_set(name) end,
}

Call.on_begin(function() reordered, changed_queues = {}, {} end)

function Sets.of(route)
  return Rows.get(SETS, route.set, route.queue)
    or Rows.create(SETS, route.set, { lanes = 0, ready = 0, held = 0 }, route.queue)
end

function Sets.in_queue(queue) return Rows.all(SETS, queue) end

function Sets.count_lanes(route, count)
  local set = Sets.of(route)
  set.lanes = set.lanes + count
  if set.lanes == 0 then Rows.drop(SETS, route.set, route.queue) end
end

local function ready_key(set) return prefix .. 'ready:' .. set.name end

-- The ready lanes from place `first` to `last`, as head, score, head, score...
function Sets.ready_lanes(set, first, last) return redis.call('ZRANGE', ready_key(set), first, last, 'WITHSCORES') end

-- The head and score of the lane whose turn it is.
function Sets.top(set)
  if reordered[set] then
    reordered[set] = nil
    local top = set.ready > 0 and Sets.ready_lanes(set, 0, 0) or {}
    set.top, set.top_score = top[1], tonumber(top[2])
  end
  return set.top, set.top_score
end

local function count_ready(set, count)
  local queue = Accounts.get('q' .. set.route.queue)
  set.ready, queue.ready = set.ready + count, queue.ready + count
  changed_queues[queue] = true
end

function Sets.remove(lane)
  if not lane.filed then return end
  local set = Sets.of(lane.route)
  redis.call('ZREM', ready_key(set), lane.filed)
  lane.filed, lane.score, reordered[set] = nil, nil, true
  count_ready(set, -1)
end

function Sets.score(lane, turn) return (100 - lane.priority) * 2 ^ 45 + (lane.reserved or 2 ^ 44 + turn) end

function Sets.file(lane, score)
  local set, head = Sets.of(lane.route), lane.head .. lane.tag
  if lane.filed == head and lane.score == score then return end
  -- Adding first keeps Redis from freeing the key and making it again.
  redis.call('ZADD', ready_key(set), string.format('%d', score), head)
  if not lane.filed then
    count_ready(set, 1)
  elseif lane.filed ~= head then
    redis.call('ZREM', ready_key(set), lane.filed)
  end
  lane.filed, lane.score = head, score
  if set.ready == 1 then
    set.top, set.top_score, reordered[set] = head, score, nil
  else
    reordered[set] = true
  end
end

function Sets.queue_changed(queue) changed_queues[queue] = true end

-- Keeps the sorted set `active`: the queues that have a ready lane and a free slot, in turn.
function Sets.list_queues()
  for queue in pairs(changed_queues) do
    local open = queue.ready > 0
    if open then
      local closed, slots, setting, rate = Gate.closed(queue), Gate.slots(queue)
      open = slots > 0 and not closed
      if not open and (queue.listed or queue.had.waiting == 0) then Accounts.defers(queue, closed or setting) end
      if slots <= 0 and rate then Accounts.open_at(queue, Window.opens(queue, rate, 1)) end
    end
    if open then queue.turn = queue.turn or Call.next_turn() end
    if open and queue.listed ~= queue.turn then
      queue.listed = queue.turn
      redis.call('ZADD', prefix .. 'active', string.format('%d', queue.turn), queue.name)
    elseif not open and queue.listed then
      queue.listed = nil
      redis.call('ZREM', prefix .. 'active', queue.name)
    end
  end
  changed_queues = {}
end

Call.on_commit(function()
  Sets.list_queues()
  for set in pairs(reordered) do Sets.top(set) end
end)
