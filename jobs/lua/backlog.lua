-- What the waiting jobs of a queue are waiting for. It only reads, and takes every job of a lane to be like its head.
-- In a queue of many lanes, a sample stands for the rest.

local Accounts = require('budgets/lua/accounts')
local Ages = require('jobs/lua/ages')
local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Functions = require('store/lua/functions')
local Index = require('store/lua/index')
local Job = require('jobs/lua/job')
local LaneSets = require('jobs/lua/lane_sets')
local Lanes = require('jobs/lua/lanes')
local Queues = require('jobs/lua/queues')
local Records = require('jobs/lua/records')
local Waiting = require('jobs/lua/waiting')
local Why = require('jobs/lua/why')

local SAMPLE = 32
local BLOCKERS_NAMED = 32
local LONGEST_WINDOW_MS = 300000

-- A list of { job, count, weight, lane }, where each stands for `weight` times its `count` jobs.
local function sample_aside(queue)
  local ids, picks = Index.after('index:waiting', '', SAMPLE), {}
  for _, job in ipairs(Records.get_all(ids)) do
    if job.route.queue == queue then
      picks[#picks + 1] = { job = job, count = 1, weight = Db.read('ZCARD', 'index:waiting') / #ids }
    end
  end
  local held = Records.held(queue, '', SAMPLE)
  local weight = held[1] and Records.count_held(queue) / #held
  for _, job in ipairs(held) do picks[#picks + 1] = { job = job, count = 1, weight = weight } end
  return picks
end

-- The oldest lanes and the first of each lane set stand for themselves, so that a rare handler is not missed. The
-- queue's other jobs are told from those that are met at even steps through all that wait.
local function sample(queue)
  local picks, seen = sample_aside(queue), {}
  local unexplained, is_estimate = Accounts.get('q' .. queue).waiting, false
  for _, pick in ipairs(picks) do
    unexplained, is_estimate = unexplained - pick.weight, is_estimate or pick.weight > 1
  end
  local function pick_lane(lane)
    if seen[lane] then return nil end
    local pick = { job = Lanes.job(lane, Lanes.oldest(lane, 1)[1]), count = Lanes.count(lane), weight = 1, lane = lane }
    picks[#picks + 1], seen[lane], unexplained = pick, true, unexplained - pick.count
    return pick
  end
  for _, lane in ipairs(Lanes.get_all(Ages.oldest_lanes(queue, SAMPLE))) do pick_lane(lane) end
  local sets = LaneSets.sorted(Queues.get(queue))
  for i = 1, math.min(#sets, SAMPLE) do
    local count = math.min(sets[i].ready, math.ceil(SAMPLE / #sets))
    for place = 1, count do pick_lane(LaneSets.ready_lane(sets[i], place)) end
  end
  if unexplained < 1 then return picks, is_estimate end
  local met = {}
  for _, member in ipairs(Waiting.sample(2 * SAMPLE)) do
    local lane = Lanes.get((select(2, Waiting.place_of(member))))
    met[#met + 1] = lane.route.queue == queue and pick_lane(lane) or nil
  end
  -- With none met, the rest is taken to be like the last lane that was picked.
  if not met[1] then met[1] = picks[#picks] end
  for _, pick in ipairs(met) do pick.weight = pick.weight + unexplained / #met / pick.count end
  return picks, is_estimate or unexplained > 0
end

-- A job's id tells when it was pushed, and whatever came after a job that still waits is waiting too. So the lanes
-- hold the recent arrivals, and the lower of two windows tells a steady stream from one burst.
local function arrivals_a_second(picks, waited_ms)
  local window, counts = math.min(waited_ms / 3, LONGEST_WINDOW_MS), { 0, 0 }
  local function stamp(windows_ago) return Job.stamp_at((Call.now - windows_ago * window) * 1000) end
  for _, pick in ipairs(picks) do
    for i = 1, pick.lane and 2 or 0 do
      local count = Waiting.count(pick.lane.route, stamp(i), stamp(i - 1))
      counts[i] = counts[i] + count * pick.weight
    end
  end
  return math.min(counts[1], counts[2]) * 1000 / math.max(1, window)
end

local function buckets_of(picks)
  local buckets = {}
  for _, pick in ipairs(picks) do
    local obstacle, since = Why.obstacle(pick.job), Job.waits_since(pick.job.id, pick.job.extras)
    local route = pick.job.route
    local key = table.concat(obstacle and { route.handler, obstacle.kind, obstacle.account, obstacle.by or 'paused' }
      or pick.job.extras.held and { route.handler, 'held' }
      or { route.handler, route.size_class or '', pick.lane and '' or 'aside' }, '\t')
    local bucket = buckets[key] or { picks = {}, names = {}, jobs = 0, accounts = 0, since = Call.NEVER }
    buckets[key], bucket.jobs = bucket, bucket.jobs + pick.count * pick.weight
    table.insert(bucket.picks, pick)
    if obstacle then
      if not bucket.names[obstacle.name] then bucket.accounts = bucket.accounts + pick.weight end
      local blocker = bucket.names[obstacle.name] or { obstacle = obstacle, jobs = 0 }
      bucket.names[obstacle.name], blocker.jobs = blocker, blocker.jobs + pick.count
    end
    if since < bucket.since then bucket.since, bucket.job, bucket.obstacle = since, pick.job, obstacle end
  end
  local list = {}
  for _, bucket in pairs(buckets) do
    if next(bucket.names, (next(bucket.names))) == nil then bucket.accounts = 1 end
    list[#list + 1] = bucket
  end
  return list
end

local function blockers_of(bucket)
  local blockers = {}
  for _, blocker in pairs(bucket.names) do blockers[#blockers + 1] = blocker end
  table.sort(blockers, function(a, b)
    if a.jobs ~= b.jobs then return a.jobs > b.jobs end
    return a.obstacle.name < b.obstacle.name
  end)
  return { unpack(blockers, 1, math.min(#blockers, BLOCKERS_NAMED)) }
end

-- backlog QUEUE
-- Puts the waiting jobs in buckets, by handler and by what is in their way, or else their size. For each it returns
-- { jobs, accounts, waited_ms, arrivals, is_estimate, blockers, parts } and then that many parts: the reply of
-- queue_why for the bucket's oldest job.
Functions.register('backlog', 'reads', function(arguments)
  local reply, picks, is_estimate = {}, sample(arguments[1])
  for _, bucket in ipairs(buckets_of(picks)) do
    local why, waited_ms = Why.reply(bucket.job, bucket.obstacle), math.max(0, Call.now - bucket.since)
    reply[#reply + 1] = cjson.encode({
      jobs = math.floor(bucket.jobs + 0.5), accounts = bucket.accounts, waited_ms = waited_ms,
      arrivals = arrivals_a_second(bucket.picks, waited_ms), is_estimate = is_estimate, parts = #why,
      blockers = blockers_of(bucket),
    })
    for _, part in ipairs(why) do reply[#reply + 1] = part end
  end
  return reply
end)

return {}
