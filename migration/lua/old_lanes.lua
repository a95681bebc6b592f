-- The waiting jobs of format 1.
--   `lane:TAG`     a lane's entries, as a sorted set
--   `lanes`        each lane's row, by its tag. The index `lane_index` has its queue, a tab and its tag
--   `turns`        the turn that a row's `turn_id` stands for
--   `sets:QUEUE`   a field for each lane set, whose ready lanes are in `ready:SET`. Format 2 has that key too
-- Lanes get their new turns in the order in which they are moved. So they are first put in the sorted set
-- `lanes_to_move`, by their old turns, under the ids of their heads.

local Accounts = require('budgets/lua/accounts')
local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Hooks = require('jobs/lua/hooks')
local Index = require('store/lua/index')
local Job = require('jobs/lua/job')
local Jobs = require('jobs/lua/jobs')
local Lanes = require('jobs/lua/lanes')
local Records = require('jobs/lua/records')

local OldLanes = {}

local ASIDE_A_CALL, ORDERED_A_CALL, JOBS_A_CALL = 100, 300, 800
-- Opening a lane takes as long as moving so many jobs.
local JOBS_A_LANE = 15
-- A lane that has reserved goes first, and so reserves again.
local UNRESERVED = 2 ^ 44

local function lane_of(tag)
  local packed = Db.read('HGET', 'lanes', tag)
  if not packed then return nil end
  local name, _, head, _, _, _, turn_id, _, _, _, _, reservation = cmsgpack.unpack(packed)
  return { name = name, head = head, turn_id = turn_id, reservation = reservation }
end

Hooks.find.add(function(id)
  local tag, stamp = Job.tag_of(id), Job.stamp_of(id)
  local lane = lane_of(tag)
  local entry = lane and Db.read('ZRANGEBYLEX', 'lane:' .. tag, '[' .. stamp, '(' .. stamp .. '~')[1]
  if not entry then return nil end
  local job = Job.parse(Job.route(lane.name, tag), entry)
  job.state = 'waiting'
  return job
end)

Lanes.opened.add(function(lane)
  if not Call.meta.migration then return end
  local route = lane.route
  if Db.read('HEXISTS', 'sets:' .. route.queue, route.set) == 0 then return end
  Db.write('HDEL', 'sets:' .. route.queue, route.set)
  Db.write('UNLINK', 'ready:' .. route.set)
end)

-- For jobs that format 2 is about to count in its own way.
local function uncount(route, count)
  local queue = Accounts.get(route.queue_account)
  Call.meta.waiting, queue.waiting = Call.meta.waiting - count, queue.waiting - count
end

OldLanes.counting_aside = {
  name = 'jobs set aside',
  size = function() return Db.read('ZCARD', 'index:waiting') end,
  step = function(cursor)
    local ids = Index.after('index:waiting', cursor, ASIDE_A_CALL)
    for _, job in ipairs(Records.get_all(ids)) do
      uncount(job.route, 1)
      Accounts.count_waiting(job.route, 1)
      Accounts.count_aside(job.route, 1)
      Index.add(Records.index_of('waiting'), Records.member(job.route, job.id))
    end
    return #ids, ids[ASIDE_A_CALL]
  end,
}

OldLanes.ordering = {
  name = 'turns',
  size = function() return Db.read('ZCARD', 'lane_index') end,
  step = function()
    local members = Index.after('lane_index', '', ORDERED_A_CALL)
    for _, member in ipairs(members) do
      local tag = string.match(member, '%x+$')
      local lane = lane_of(tag)
      local turn = lane.reservation or UNRESERVED + cmsgpack.unpack(Db.read('HGET', 'turns', lane.turn_id))
      Db.write('ZADD', 'lanes_to_move', string.format('%d', turn), lane.head .. tag)
    end
    Db.write_all('ZREM', 'lane_index', members)
    if members[ORDERED_A_CALL] then return #members, '' end
    Db.write('UNLINK', 'turns')
    return #members
  end,
}

-- Moves up to so many of the lane's oldest jobs. Returns how many, and whether the lane has more.
local function move_jobs(tag, max)
  local route, key = Job.route(lane_of(tag).name, tag), 'lane:' .. tag
  local members = Db.read('ZRANGE', key, 0, max)
  local has_more = members[max + 1] ~= nil
  members[max + 1] = nil
  if not members[1] then return 0, false end
  for i = 1, #members do members[i] = route.prefix .. members[i] end
  Db.write('ZREMRANGEBYRANK', key, 0, #members - 1)
  uncount(route, #members)
  Jobs.enqueue_all(route, members)
  return #members, has_more
end

OldLanes.moving = {
  name = 'waiting jobs',
  size = function() return Call.meta.waiting end,
  step = function()
    local heads = Db.read('ZRANGE', 'lanes_to_move', 0, math.ceil(JOBS_A_CALL / JOBS_A_LANE))
    local moved, emptied, room = 0, {}, JOBS_A_CALL
    for _, head in ipairs(heads) do
      local count, has_more = move_jobs(Job.tag_of(head), room)
      moved, room = moved + count, room - count - JOBS_A_LANE
      if not has_more then emptied[#emptied + 1] = head end
      if room <= 0 then break end
    end
    Db.write_all('ZREM', 'lanes_to_move', emptied)
    for _, head in ipairs(emptied) do Db.write('HDEL', 'lanes', Job.tag_of(head)) end
    return moved, heads[1] and ''
  end,
}

return OldLanes
