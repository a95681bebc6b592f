-- Walks over the jobs in one state, a page a call. A filter is { state, queue, run, step, after, before, cursor }: only
-- `state` is needed, jobs lie strictly between the well-formed ids `after` and `before`, and the first cursor is ''.
-- Jobs come in no overall order, but older ones tend to come first, so a caller that wants the N oldest lowers `before`
-- as it goes.

local Call = require('store/lua/call')
local Index = require('store/lua/index')
local Job = require('jobs/lua/job')
local Lanes = require('jobs/lua/lanes')
local Records = require('jobs/lua/records')
local Running = require('jobs/lua/running')
local Waiting = require('jobs/lua/waiting')

local Scan = {}

local JOBS_A_PAGE = 100
-- Each may be of another tenant, whose route and account must then be read.
local HELD_A_PAGE = 40
local MEMBERS_A_READ = 25

local function is_early_enough(filter, id) return not filter.before or Job.time_of(id) < Job.time_of(filter.before) end

local function wanted(filter, job)
  return (not filter.queue or job.route.queue == filter.queue) and is_early_enough(filter, job.id)
    and (not filter.after or Job.time_of(job.id) > Job.time_of(filter.after))
    and (not filter.run or job.extras.run == filter.run) and (not filter.step or job.extras.step == filter.step)
end

local function page_of_index(filter, after, jobs)
  -- A bundle may hold later jobs than the one that it starts with, and earlier ones.
  local function shared_digits(id) return string.sub(id, 1, Records.SHARED_DIGITS) end
  after = after ~= '' and after or shared_digits(filter.after or '')
  local members = Index.after('index:' .. filter.state, after, JOBS_A_PAGE)
  local ids, bundles, last = {}, {}, nil
  for _, member in ipairs(members) do
    Records.add_ids(ids, member)
    for i = #bundles + 1, #ids do bundles[i] = member end
    if #ids >= JOBS_A_PAGE then
      last = member
      break
    end
  end
  for i, job in ipairs(Records.get_all(ids)) do
    job.bundle = bundles[i]
    if wanted(filter, job) then jobs[#jobs + 1] = job end
  end
  return last and is_early_enough(filter, shared_digits(last) .. '00') and last or nil
end

-- Takes the wanted jobs among the members that follow the position. Returns the position to go on after, which leaves
-- out what cannot be wanted of the last one's lane.
local function read_lanes(filter, position, count, jobs)
  local members, tags = Waiting.after(position, count), {}
  for i, member in ipairs(members) do tags[i] = select(2, Waiting.place_of(member)) end
  for i, lane in ipairs(Lanes.get_all(tags)) do
    local prefix = lane.route.prefix
    local stamp = string.sub(members[i], #prefix + 1, #prefix + Job.STAMP_LENGTH)
    if filter.queue and lane.route.queue ~= filter.queue or not is_early_enough(filter, stamp) then
      position = prefix .. '~'
    elseif filter.after and Job.time_of(stamp) <= Job.time_of(filter.after) then
      position = prefix .. Job.stamp_of(filter.after) .. '~'
    else
      -- What the caller does to a job costs most if it is the first of its lane.
      if tags[i] ~= tags[i - 1] then Call.spend(5) end
      local job = Lanes.job(lane, members[i])
      position, jobs[#jobs + 1] = prefix .. stamp .. '~', wanted(filter, job) and job or nil
    end
  end
  Call.spend(1 + #members / 2)
  return members[count] and position
end

local function page_of_lanes(filter, position, jobs)
  repeat
    position = read_lanes(filter, position, MEMBERS_A_READ, jobs)
  until not position or #jobs >= JOBS_A_PAGE or Call.is_spent()
  return position
end

local function page_of_held(filter, after, jobs)
  local page, members = Records.held(filter.queue, after, HELD_A_PAGE)
  for _, job in ipairs(page) do
    if wanted(filter, job) then jobs[#jobs + 1] = job end
  end
  local last = page[HELD_A_PAGE]
  if not last then return nil end
  -- What cannot be wanted of the last one's queue is left out.
  if not is_early_enough(filter, last.id) then return last.route.queue .. '\t~' end
  local is_too_old = filter.after and Job.time_of(last.id) < Job.time_of(filter.after)
  return is_too_old and last.route.queue .. '\t' .. filter.after or members[HELD_A_PAGE]
end

-- Returns the jobs, and the cursor to go on with or nothing at the end.
function Scan.page(filter)
  local jobs, cursor = {}, filter.cursor or ''
  if filter.state == 'running' then
    return jobs, Running.scan(cursor, function(job)
      if not job.is_cancelled and wanted(filter, job) then jobs[#jobs + 1] = job end
    end)
  end
  if filter.state ~= 'waiting' then return jobs, page_of_index(filter, cursor, jobs) end
  -- Held jobs, then lanes, then the jobs that are aside; a cursor's first letter says which. In that order, a purge
  -- lets no job go that it is about to delete.
  local stage, position = string.sub(cursor, 1, 1), string.sub(cursor, 2)
  if stage == 'a' then
    position = page_of_index(filter, position, jobs)
    return jobs, position and 'a' .. position
  end
  if stage ~= 'l' then
    position = page_of_held(filter, position, jobs)
    if position or jobs[1] then return jobs, position and 'h' .. position or 'l' end
  end
  position = page_of_lanes(filter, position or '', jobs)
  return jobs, position and 'l' .. position or 'a'
end

return Scan
