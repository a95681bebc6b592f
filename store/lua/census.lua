-- What the waiting jobs of a queue are waiting for. It only reads, and takes every job of a lane to be like its head.
-- In a queue of many lanes, a sample stands for the rest.

do
  local SAMPLE = 32
  local LONGEST_WINDOW_MS = 300000

  local function head_of(lane)
    local job = Job.parse(lane.route, Lanes.oldest(lane, 1)[1])
    job.state = 'waiting'
    return job
  end

  -- A list of { job, count, weight, lane }, where each stands for `weight` times its `count` jobs.
  local function sample_aside(queue)
    local ids, picks = Index.after('index:waiting', '', SAMPLE), {}
    for _, job in ipairs(Records.get_all(ids)) do
      if job.route.queue == queue then
        picks[#picks + 1] = { job = job, count = 1, weight = redis.call('ZCARD', prefix .. 'index:waiting') / #ids }
      end
    end
    return picks
  end

  -- The oldest lane and the first of each set stand for themselves, so that a rare handler is not missed. The index is
  -- in the order of a hash, so its first lanes are a fair sample of the others.
  local function sample(queue)
    local picks, seen = sample_aside(queue), {}
    local unexplained, is_estimate = Accounts.get('q' .. queue).waiting, #picks > 0 and picks[1].weight > 1
    for _, pick in ipairs(picks) do unexplained = unexplained - pick.weight end
    local function pick_lane(tag)
      if not tag or seen[tag] then return end
      local lane = Lanes.get(tag)
      seen[tag], unexplained = true, unexplained - lane.count
      picks[#picks + 1] = { job = head_of(lane), count = lane.count, weight = 1, lane = lane }
    end
    pick_lane((Lanes.longest_waiting(queue)))
    for _, set in pairs(Sets.in_queue(queue)) do
      if set.top and #picks < SAMPLE then pick_lane(Job.tag_of(set.top)) end
    end
    local first, before = #picks + 1, unexplained
    local members = Index.after('lane_index', '', SAMPLE + 1, queue .. '\t')
    for _, member in ipairs(members) do pick_lane(string.sub(member, #queue + 2)) end
    if #members <= SAMPLE then return picks, is_estimate end
    for i = first, #picks do picks[i].weight = math.max(1, before / (before - unexplained)) end
    return picks, true
  end

  -- A job's id tells when it was pushed, and whatever came after a job that still waits is waiting too. So the lanes
  -- hold the recent arrivals, and the lower of two windows tells a steady stream from one burst.
  local function arrivals_a_second(picks, waited_ms)
    local window, counts = math.min(waited_ms / 3, LONGEST_WINDOW_MS), { 0, 0 }
    local function stamp(windows_ago) return string.format('%013x', (now - windows_ago * window) * 1000) end
    for _, pick in ipairs(picks) do
      for i = 1, pick.lane and 2 or 0 do
        local count = redis.call('ZLEXCOUNT', Lanes.key(pick.lane.tag), '[' .. stamp(i), '(' .. stamp(i - 1))
        counts[i] = counts[i] + count * pick.weight
      end
    end
    return math.min(counts[1], counts[2]) * 1000 / math.max(1, window)
  end

  local function holdups_of(picks)
    local holdups = {}
    for _, pick in ipairs(picks) do
      local obstacle, since = Why.obstacle(pick.job), Job.waits_since(pick.job.id, pick.job.extras)
      local key = pick.job.route.handler
        .. (obstacle and table.concat({ '', obstacle.kind, obstacle.account, obstacle.by or 'paused' }, '\t') or '')
      local holdup = holdups[key] or { picks = {}, names = {}, jobs = 0, accounts = 0, since = NEVER }
      holdups[key], holdup.jobs = holdup, holdup.jobs + pick.count * pick.weight
      table.insert(holdup.picks, pick)
      if obstacle and not holdup.names[obstacle.name] then
        holdup.names[obstacle.name], holdup.accounts = 0, holdup.accounts + pick.weight
      end
      if since < holdup.since then holdup.since, holdup.job, holdup.obstacle = since, pick.job, obstacle end
    end
    local list = {}
    for _, holdup in pairs(holdups) do
      if next(holdup.names, (next(holdup.names))) == nil then holdup.accounts = 1 end
      list[#list + 1] = holdup
    end
    return list
  end

  -- queue_census QUEUE
  -- Sorts the waiting jobs by handler and by what is in their way. For each sort it returns { jobs, accounts,
  -- waited_ms, arrivals, is_estimate, parts } and then that many parts: the reply of queue_why for its oldest job.
  Call.register('census', 'reads', function(arguments)
    local reply, picks, is_estimate = {}, sample(arguments[1])
    for _, holdup in ipairs(holdups_of(picks)) do
      local why, waited_ms = Why.reply(holdup.job, holdup.obstacle), math.max(0, now - holdup.since)
      reply[#reply + 1] = cjson.encode({
        jobs = math.floor(holdup.jobs + 0.5), accounts = holdup.accounts, waited_ms = waited_ms,
        arrivals = arrivals_a_second(holdup.picks, waited_ms), is_estimate = is_estimate, parts = #why,
      })
      for _, part in ipairs(why) do reply[#reply + 1] = part end
    end
    return reply
  end)

  -- queue_newest_dead BEFORE
  -- Returns the views of the 50 newest dead jobs that are older than that id; '' stands for no bound.
  Call.register('newest_dead', 'reads', function(arguments)
    local from, reply = arguments[1] == '' and '+' or '(' .. arguments[1], {}
    local ids = redis.call('ZREVRANGEBYLEX', prefix .. 'index:dead', from, '-', 'LIMIT', 0, 50)
    for i, job in ipairs(Records.get_all(ids)) do reply[i] = cjson.encode(View.of(job)) end
    return reply
  end)
end
