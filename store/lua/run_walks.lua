-- Carries what has happened to a run to its jobs and descendants, a few in each call. A run's `walk` is { kind, cursor,
-- after }: the cursor into its jobs while some are left, and the last child reached. `walks` has the root's id and the
-- run's, joined, for each.
--   halt     withdraws unstarted jobs and fails descendants      cancel   cancels all jobs and descendants
--   resume   takes up the descendants that a halt has stopped    delete   leaves nothing

local CHILDREN_A_PAGE = 16

-- `root_id` is needed only where the root may be gone already.
function Walks.start(run, kind, root_id)
  local has_jobs = kind ~= 'resume' and run.work and not run.work.workflow
  local member = run.walk and run.walk.member or (root_id or Runs.root(run).id) .. run.id
  run.walk = { kind = kind, member = member, cursor = has_jobs and '0' or nil, after = '' }
  Index.add('walks', member)
  state.walking = true
  Call.due(now)
end

function Walks.is_under_way(root_id) return Index.after('walks', '', 1, root_id)[1] ~= nil end

local function walk_job(job, kind)
  if job.state == 'dead' then
    if kind ~= 'delete' then return end
    Jobs.withdraw(job)
    Jobs.drop_payload(job)
  elseif job.state ~= 'running' or kind ~= 'halt' then
    RunJobs.withdraw(job)
  end
end

local WALK_CHILD = {}

function WALK_CHILD.halt(child, parent)
  if Runs.is_unfinished(child) then
    Runs.follow(child, Runs.stopped_in_chain(parent) or parent, 'failed')
  elseif child.status == 'succeeded' and child.live > 0 then
    Walks.start(child, 'halt')
  end
end

function WALK_CHILD.cancel(child, parent)
  if Runs.is_unfinished(child) or child.status == 'failed' then
    Runs.follow(child, parent, 'cancelled')
  elseif child.live + child.failed > 0 then
    Walks.start(child, 'cancel')
  end
end

function WALK_CHILD.resume(child, parent)
  local is_owed = child.halted or child.index and (child.status == 'failed' or child.status == 'cancelled')
  if Runs.stopped_in_chain(parent) or not is_owed and (child.status ~= 'succeeded' or child.failed == 0) then return end
  if parent.latest then Runs.take_guardrails(child, parent.latest) end
  if is_owed then Runs.resume(child) else Walks.start(child, 'resume') end
end

function WALK_CHILD.delete(child, parent) Walks.start(child, 'delete', string.sub(parent.walk.member, 1, ID_LENGTH)) end

-- Deletes the run with its descendants, none of which may be unfinished.
function Walks.delete(run)
  local chain = Runs.chain(run)
  Runs.unretire(run)
  Timers.clear('W', run.id)
  Walks.start(run, 'delete')
  for i = 2, #chain do chain[i].failed = chain[i].failed - run.failed end
  if run.parent then Runs.retire_if_over(chain[#chain]) end
end

local function erase(run)
  Runs.add_to_tally('s' .. run.status, -1)
  Runs.free_key(run)
  redis.call('UNLINK', Runs.key('state', run), Runs.key('steps', run), Runs.key('work', run), Runs.key('results', run))
  Index.remove('run_index', run.id)
  if run.parent then Index.remove('children', run.parent .. run.id) end
  Policy.pin(run.policy, -1)
  if run.latest then Policy.pin(run.latest, -1) end
  Runs.drop(run)
end

local function take_step(run)
  local walk = run.walk
  Call.spend(4)
  if walk.cursor then
    local page = redis.call('HSCAN', Runs.key('work', run), walk.cursor, 'COUNT', 16)
    for i = 2, #page[2], 2 do
      local job = Jobs.find(page[2][i])
      Call.spend(7)
      if job then walk_job(job, walk.kind) end
    end
    walk.cursor = page[1] ~= '0' and page[1] or nil
    return
  end
  local members = Index.after('children', walk.after, CHILDREN_A_PAGE, run.id)
  for _, member in ipairs(members) do
    local child = Runs.get(string.sub(member, ID_LENGTH + 1))
    Call.spend(7)
    if not Runs.is_being_deleted(child) then WALK_CHILD[walk.kind](child, run) end
  end
  walk.after = members[CHILDREN_A_PAGE]
  -- A child that fails as it is resumed starts another walk on this run.
  if walk.after or run.walk ~= walk then return end
  run.walk = nil
  Index.remove('walks', walk.member)
  if walk.kind == 'delete' then erase(run) end
end

-- Does some of what there is to do, and returns when to come again.
function Walks.carry_on()
  while not Call.spent() do
    local member = state.walking and Index.after('walks', '', 1)[1]
    state.walking = member and true or nil
    if member then
      take_step(Runs.get(string.sub(member, ID_LENGTH + 1)))
    elseif Runs.expiry() <= now then
      Walks.delete(Runs.get(redis.call('ZRANGE', prefix .. 'runs_ended', 0, 0)[1]))
    else
      break
    end
  end
  return state.walking and now or Runs.expiry()
end

-- queue_run_walk ROOT
-- Carries the walks on. Returns 1 while one in that tree is unfinished, else 0.
Call.register('run_walk', 'drains', function(arguments)
  Call.due(Walks.carry_on())
  return Walks.is_under_way(arguments[1]) and 1 or 0
end)
