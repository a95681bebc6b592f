-- Finds a job that kills its worker or its host, and spares the jobs that only ran beside it. Hosts are also lost for
-- no job's fault, so a first death restricts nothing. At each later death the victims are halved: a job's extras get
-- `suspects`, the most such jobs that may share a host with it, itself included. One that dies in company even as the
-- only suspect then has its host to itself. Only deaths with no other victim, `sole_deaths`, make a job dead.
-- A suspect that a host has no room for waits aside, in the index `suspects`, so that it holds up no other job.

local Call = require('store/lua/call')
local Hooks = require('jobs/lua/hooks')
local Index = require('store/lua/index')
local Job = require('jobs/lua/job')
local Jobs = require('jobs/lua/jobs')
local Records = require('jobs/lua/records')
local Timers = require('store/lua/timers')
local Workers = require('jobs/lua/workers')

local Suspects = {}

local SOLE_DEATHS_BEFORE_DEAD = 5
-- A host other than the one that refused a suspect may have room, and nothing tells the store when.
local RETRY_MS = 1000
local RETRIED_AT_ONCE = 32

-- How many jobs die with those of the supervisor's workers for which `is_gone` holds.
function Suspects.count_victims(supervisor, is_gone)
  local count, counted_before = 0, 0
  for _, worker in ipairs(Workers.all(supervisor)) do
    if is_gone(worker) then
      count, counted_before = count + worker.count, math.max(counted_before, worker.victims or 0)
    end
  end
  return math.max(count, counted_before)
end

-- The workers of a dead supervisor report their jobs one by one, so the first count is kept for the later reports.
function Suspects.count_victims_of_host(supervisor)
  local victims = Suspects.count_victims(supervisor, function() return true end)
  for _, worker in ipairs(Workers.all(supervisor)) do
    worker.victims = victims
    Workers.change(worker)
  end
  return victims
end

-- Notes a death among so many victims. Returns the job's error if it is dead for it.
function Suspects.blame(job, victims)
  local extras, deaths = job.extras, Job.count(job, 'deaths')
  if victims <= 1 then
    return Job.count(job, 'sole_deaths') >= SOLE_DEATHS_BEFORE_DEAD
      and string.format('its worker or host died under it %d times with no other job there', extras.sole_deaths)
  end
  if extras.suspects == 1 then extras.solo = 'host' end
  if deaths > 1 then extras.suspects = math.ceil(math.min(extras.suspects or victims, victims) / 2) end
end

-- The jobs of the first so many ids in the index. The index may be stale, so each comes only if it is still aside.
local function aside(count)
  local jobs, ids = {}, Index.after('suspects', '', count)
  for _, id in ipairs(ids) do
    local job = Records.get(id)
    jobs[#jobs + 1] = job and Jobs.is_aside(job) and job or nil
  end
  return jobs, ids
end

-- Returns so many of them to their lanes, and whether there may be more.
local function retry(count)
  local jobs, ids = aside(count)
  Call.spend(2 * #ids)
  for _, id in ipairs(ids) do Index.remove('suspects', id) end
  for _, job in ipairs(jobs) do Jobs.return_to_lane(job) end
  return #ids == count
end

local retry_timer
retry_timer = Timers.define('s', function()
  Call.meta.suspects_due = retry(RETRIED_AT_ONCE) and Call.now + RETRY_MS or nil
  if Call.meta.suspects_due then retry_timer.set('', Call.meta.suspects_due) end
end)

local function set_aside(job)
  Jobs.set_aside(job)
  Index.add('suspects', job.id)
  Call.meta.suspects_due = Call.meta.suspects_due or Call.now + RETRY_MS
  retry_timer.set('', Call.meta.suspects_due)
end

Hooks.may_start.add(function(extras, _, claim)
  if not extras.suspects then return nil end
  local count, max = 1, extras.suspects
  for _, worker in ipairs(Workers.all(claim.supervisor)) do
    for _, allowed in pairs(worker.suspects or {}) do count, max = count + 1, math.min(max, allowed) end
  end
  return count > max and set_aside
end)

Hooks.started.add(function(extras, _, claim, id)
  if not extras.suspects then return end
  local worker = claim.worker
  worker.suspects = worker.suspects or {}
  worker.suspects[id] = extras.suspects
  Workers.change(worker)
end)

-- For the end of any attempt of a job with `suspects`, a cancelled one included.
function Suspects.release(job, kind)
  local worker = job.ticket.worker
  if worker.suspects then worker.suspects[job.id] = nil end
  Workers.change(worker)
  -- An attempt that has ended by itself has killed nobody.
  if kind == 'failed' or kind == 'later' then job.extras.suspects = nil end
  retry(1)
end

Hooks.revived.add(function(job) job.extras.deaths, job.extras.sole_deaths, job.extras.suspects = nil, nil, nil end)

Hooks.pending.add(function(claimant)
  for _, job in ipairs((aside(RETRIED_AT_ONCE))) do
    if claimant.offer(job.route.handler) then return true end
  end
end)

return Suspects
