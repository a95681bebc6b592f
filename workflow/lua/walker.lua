-- Does the walks that workflow/lua/walks.lua lists, a few steps in each call, and deletes trees that have expired.

local Call = require('store/lua/call')
local Compensation = require('workflow/lua/compensation')
local Db = require('store/lua/db')
local Functions = require('store/lua/functions')
local Hashes = require('store/lua/hashes')
local Hints = require('store/lua/hints')
local Index = require('store/lua/index')
local Job = require('jobs/lua/job')
local Jobs = require('jobs/lua/jobs')
local Life = require('workflow/lua/life')
local Maintenance = require('store/lua/maintenance')
local Policy = require('fleet/lua/policy')
local Resume = require('workflow/lua/resume')
local Runs = require('workflow/lua/runs')
local StepFailures = require('workflow/lua/step_failures')
local StepJobs = require('workflow/lua/step_jobs')
local Trees = require('workflow/lua/trees')
local Walks = require('workflow/lua/walks')

local Walker = {}

local CHILDREN_A_PAGE = 16
local JOBS_A_PAGE = 16

local function walk_job(job, kind)
  if job.state == 'dead' then
    if kind ~= 'delete' then return end
    Jobs.take_out(job)
    Job.drop_payload(job)
  elseif job.state ~= 'running' or kind ~= 'halt' then
    StepJobs.withdraw(job)
  end
end

local WALK_CHILD = {}

function WALK_CHILD.halt(child, parent)
  if Runs.is_unfinished(child) then
    Life.follow(child, Life.stopped_in_chain(parent) or parent, 'failed')
  elseif child.status == 'succeeded' and child.live > 0 then
    Walks.start(child, 'halt')
  end
end

function WALK_CHILD.cancel(child, parent)
  if child.excused then return end
  if Runs.is_unfinished(child) or child.status == 'failed' then
    Life.follow(child, parent, 'cancelled')
  elseif child.live + child.failed > 0 then
    Walks.start(child, 'cancel')
  end
end

function WALK_CHILD.resume(child, parent)
  local has_stopped = child.status == 'failed' or child.status == 'cancelled'
  local is_owed = has_stopped and (child.index and Runs.is_in_step(child) or not child.index and child.halted)
  if Life.stopped_in_chain(parent) or not is_owed and (child.status ~= 'succeeded' or child.failed == 0) then return end
  if child.undone then return Life.tell_ancestors(child) end
  if parent.latest then Life.take_guardrails(child, parent.latest) end
  if is_owed then Resume.run(child) else Walks.start(child, 'resume') end
end

-- This walk may have cut short one that resumes.
function WALK_CHILD.abandon(child, parent)
  if not Runs.is_in_step(child) or child.status == 'succeeded' then return WALK_CHILD.resume(child, parent) end
  if Runs.is_unfinished(child) then
    Life.stop(child, 'cancelled', { error = string.format('step "%s" of run %s has failed', parent.step, parent.id) })
  end
  if not child.excused then Trees.excuse(child) end
end

function WALK_CHILD.delete(child, parent)
  Walks.start(child, 'delete', string.sub(parent.walk.member, 1, Job.ID_LENGTH))
end

-- Deletes the run with its descendants, none of which may be unfinished.
function Walker.delete(run)
  local parent = run.parent and Runs.get(run.parent)
  Trees.forget(run)
  Walks.start(run, 'delete')
  if not parent then return end
  Runs.add(parent, 'failed', -run.failed)
  if run.stuck then Runs.add(parent, 'stuck', -run.stuck) end
  if run.draining then Runs.add(parent, 'draining', -run.draining) end
  Compensation.carry_on(parent)
  Trees.retire_if_over(Runs.root(run))
end

local function erase(run)
  Runs.add_to_tally('s' .. run.status, -1)
  Life.free_key(run)
  for _, kind in ipairs({ 'state', 'steps', 'work', 'results' }) do Db.write('UNLINK', Runs.key(kind, run)) end
  if run.undo then Db.write('UNLINK', Runs.key('undo', run)) end
  if run.work then StepFailures.clear(run) end
  Index.remove('run_index', run.id)
  Runs.list(run, Index.remove)
  if run.parent then Index.remove('children', run.parent .. run.id) end
  Policy.pin(run.policy, -1)
  if run.latest then Policy.pin(run.latest, -1) end
  Runs.drop(run)
end

-- Returns whether there were any.
local function delete_dead_jobs(run)
  local ids = Index.after(Runs.key('dead', run), '', JOBS_A_PAGE)
  for _, id in ipairs(ids) do
    local job = Jobs.find(id)
    Call.spend(7)
    if job and job.state == 'dead' then walk_job(job, 'delete') end
  end
  Db.write_all('ZREM', Runs.key('dead', run), ids)
  return ids[1] ~= nil
end

local function take_step(run)
  local walk = run.walk
  Call.spend(4)
  if walk.cursor then
    local page, rest = Hashes.page(Runs.key('work', run), walk.cursor, JOBS_A_PAGE)
    for i = 2, #page, 2 do
      local job = Jobs.find(page[i])
      Call.spend(7)
      if job then walk_job(job, walk.kind) end
    end
    walk.cursor = rest
    return
  end
  if walk.kind == 'delete' and delete_dead_jobs(run) then return end
  local members = Index.after('children', walk.after, CHILDREN_A_PAGE, run.id)
  for _, member in ipairs(members) do
    local child = Runs.get(string.sub(member, Job.ID_LENGTH + 1))
    Call.spend(7)
    if not Runs.is_being_deleted(child) then WALK_CHILD[walk.kind](child, run) end
    walk.after = member
    -- A child that fails as it is resumed starts another walk on this run.
    if Call.is_spent() or run.walk ~= walk then return end
  end
  if members[CHILDREN_A_PAGE] then return end
  run.walk = nil
  Index.remove('walks', walk.member)
  if walk.kind == 'delete' then erase(run) end
  if walk.kind == 'abandon' then Runs.settle(run) end
end

-- Does some of what there is to do, and returns when to come again.
local function carry_on()
  while not Call.is_spent() do
    local member = Call.meta.walking and Index.after('walks', '', 1)[1]
    Call.meta.walking = member and true or nil
    if member then
      take_step(Runs.get(string.sub(member, Job.ID_LENGTH + 1)))
    elseif Trees.expiry() <= Call.now then
      Walker.delete(Trees.oldest())
    else
      break
    end
  end
  return Call.meta.walking and Call.now or Trees.expiry()
end

Maintenance.add(carry_on)

-- queue_run_walk ROOT
-- Carries the walks on. Returns 1 while one in that tree is unfinished, else 0.
Functions.register('run_walk', 'updates', function(arguments)
  Hints.due(carry_on())
  return Walks.is_under_way(arguments[1]) and 1 or 0
end)

return Walker
