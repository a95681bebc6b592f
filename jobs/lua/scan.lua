-- Walks over the jobs that a filter (jobs/lua/filter.lua) has, a page a call. They come in no overall order, but older
-- ones tend to come first, so a caller that wants the N oldest lowers `before` as it goes. With `newest` it is the
-- other way round. With `by_end`, jobs that have ended come strictly by when, latest first, whoever's they are.

local Accounts = require('budgets/lua/accounts')
local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Filter = require('jobs/lua/filter')
local Job = require('jobs/lua/job')
local Lanes = require('jobs/lua/lanes')
local Records = require('jobs/lua/records')
local Running = require('jobs/lua/running')
local Sections = require('jobs/lua/sections')
local Waiting = require('jobs/lua/waiting')

local Scan = {}

local JOBS_A_PAGE, RECORDS_A_READ = 100, 32
local BYTES_A_STEP = 2048
-- What a caller may spend on one job, if that is the first of its route, and if it belongs to a run or a sequence.
local STEPS_FOR_A_ROUTE, STEPS_FOR_A_FEATURE = 9, 4

local function keep_if_wanted(filter, job, jobs)
  Call.spend(0.5 + (job.record_size or 0) / BYTES_A_STEP + Job.extra_steps(job.extras))
  if not Filter.has_job(filter, job) then return end
  if not jobs[1] or jobs[#jobs].route ~= job.route then Call.spend(STEPS_FOR_A_ROUTE) end
  if job.extras.run or job.extras.order or job.extras.debounce then Call.spend(STEPS_FOR_A_FEATURE) end
  jobs[#jobs + 1] = job
end

-- A batch is { ids, bundles }: records to read, each with its bundle. Returns whether it is full.
local function add_bundle(batch, bundle)
  Records.add_ids(batch.ids, bundle)
  for i = #batch.bundles + 1, #batch.ids do batch.bundles[i] = bundle end
  return #batch.ids >= RECORDS_A_READ
end

local function read_batch(filter, batch, jobs, suits)
  for i, job in ipairs(Records.get_all(batch.ids)) do
    job.bundle = batch.bundles[i]
    if not suits or suits(job) then keep_if_wanted(filter, job, jobs) else Call.spend(0.5) end
  end
end

local function walk_of(filter, key, pattern, start, slack)
  return { key = key, pattern = pattern, start = start, newest = filter.newest, from = filter.from - slack,
    to = filter.to + slack }
end

-- The handler that has records next after that one, or first.
local function next_handler(filter, key, handler)
  local command, from, to = 'ZRANGEBYLEX', handler and '(' .. handler .. '\t\255' or '-', '+'
  if filter.newest then command, from, to = 'ZREVRANGEBYLEX', handler and '(' .. handler .. '\t' or '+', '-' end
  local member = Db.read(command, key, from, to, 'LIMIT', 0, 1)[1]
  return member and string.match(member, '^[^\t]*')
end

-- Each reader takes a position, adds some jobs, and returns the next position or nothing at the end.

local function read_records(filter, position, jobs, suits)
  local key = Records.index_of(filter.state)
  -- A group has a section under each handler, and those are visited one by one.
  local hops = filter.group and not filter.handler
  local handler = filter.handler or hops and (string.match(position, '^[^\t]+') or next_handler(filter, key))
  if hops and not handler then return nil end
  local start = handler and handler .. '\t' .. (filter.group and filter.group .. '\t' or '') or ''
  local walk = walk_of(filter, key, Records.MEMBER_PATTERN, start, Records.BUNDLE_SPAN)
  local batch = { ids = {}, bundles = {} }
  local is_timed = Records.HAS_ENDED[filter.state] and Filter.is_timed(filter)
  position = Sections.read(walk, position, function(member, section)
    local bundle = string.sub(member, #section + 1)
    local ended_at = is_timed and Records.end_of_bundle(filter.state, bundle)
    if ended_at then Call.spend(0.25) end
    return (not ended_at or Filter.has_time(filter, ended_at)) and add_bundle(batch, bundle)
  end)
  read_batch(filter, batch, jobs, suits)
  if position or not hops then return position end
  handler = next_handler(filter, key, handler)
  return handler and handler .. '\t' .. filter.group .. '\t' .. (filter.newest and '~' or '')
end

-- A position is a time, and how many bundles of that time have been read.
local function read_by_end(filter, position, jobs)
  local at, seen = string.match(position, '^(%d+) (%d+)$')
  at, seen = tonumber(at) or filter.before_time - 1, tonumber(seen) or 0
  local page = Db.read('ZRANGE', Records.ends_of(filter.state), string.format('%d', at),
    string.format('%d', filter.since), 'BYSCORE', 'REV', 'LIMIT', seen, RECORDS_A_READ, 'WITHSCORES')
  local batch, is_full = { ids = {}, bundles = {} }, false
  for i = 1, #page, 2 do
    local ended_at = tonumber(page[i + 1])
    at, seen, is_full = ended_at, ended_at == at and seen + 1 or 1, add_bundle(batch, page[i])
    if is_full then break end
  end
  read_batch(filter, batch, jobs)
  return is_full and string.format('%d %d', at, seen) or nil
end

local function has_waiting(handler)
  local account = Accounts.get('h' .. handler)
  return account.waiting > 0 or account.diverted
end

local function read_lanes(filter, position, jobs)
  if filter.handler and not has_waiting(filter.handler) then return nil end
  if filter.queue and Accounts.get('q' .. filter.queue).waiting == 0 then return nil end
  local walk = walk_of(filter, 'waiting', Waiting.MEMBER_PATTERN, filter.group and filter.group .. '\t' or '', 0)
  local members, tags = {}, {}
  Waiting.save()
  position = Sections.read(walk, position, function(member)
    members[#members + 1], tags[#members + 1] = member, select(2, Waiting.place_of(member))
  end)
  for i, lane in ipairs(Lanes.get_all(tags)) do
    if Filter.has_route(filter, lane.route) then
      keep_if_wanted(filter, Lanes.job(lane, members[i]), jobs)
    else
      if tags[i] ~= tags[i - 1] then Call.spend(1) end
      local prefix = lane.route.prefix
      if position and string.sub(position, 1, #prefix) == prefix then position = Sections.past(walk, prefix) end
    end
  end
  return position
end

local function is_held(job) return job.extras.held end

local function is_not_held(job) return not job.extras.held end

-- Held jobs, then lanes, then the jobs that are aside; a position's first letter says which. In that order, an action
-- lets no job go that it is about to reach.
local function read_waiting(filter, position, jobs)
  local stage, rest = string.sub(position, 1, 1), string.sub(position, 2)
  if stage == 'l' then
    rest = read_lanes(filter, rest, jobs)
    return rest and 'l' .. rest or 'a'
  end
  local is_aside = stage == 'a'
  rest = Db.read('ZCARD', is_aside and 'index:waiting' or 'held') > 0
    and read_records(filter, rest, jobs, is_aside and is_not_held or is_held)
  if is_aside then return rest and 'a' .. rest or nil end
  return rest and 'h' .. rest or 'l'
end

local function read_running(filter, position, jobs)
  return Running.scan(position, function(job)
    if not job.is_cancelled then keep_if_wanted(filter, job, jobs) end
  end)
end

local READERS = { waiting = read_waiting, running = read_running }

-- Returns the jobs, and the cursor to go on with or nothing at the end.
function Scan.page(filter)
  Filter.prepare(filter)
  local jobs, position, allowance = {}, filter.cursor or '', Call.allowance()
  if filter.from > filter.to then return jobs, nil end
  local read = filter.by_end and read_by_end or READERS[filter.state] or read_records
  repeat
    position = read(filter, position, jobs)
  until not position or #jobs >= JOBS_A_PAGE or Call.steps >= allowance
  return jobs, position
end

return Scan
