-- Looking at runs. These only read. In their JSON a key without a value is left out; see workflow/run_view.hpp.

local Call = require('store/lua/call')
local Clock = require('store/lua/clock')
local Compensation = require('workflow/lua/compensation')
local Db = require('store/lua/db')
local Functions = require('store/lua/functions')
local Index = require('store/lua/index')
local Job = require('jobs/lua/job')
local Jobs = require('jobs/lua/jobs')
local Policy = require('fleet/lua/policy')
local Published = require('workflow/lua/published')
local RunViews = require('workflow/lua/run_views')
local Runs = require('workflow/lua/runs')

local RUNS_A_PAGE = 100
local STATE_PIECE_BYTES = 512 * 1024
local LOOKS_FOR_AWAITED = 50

-- queue_run RUN
-- For any client. Returns field, value, ..., with nil for null.
Functions.register('run', 'reads', function(arguments)
  if #arguments ~= 1 then Call.refuse('INPUT', 'queue_run takes one RUN') end
  local run = Runs.require(arguments[1], 'INPUT')
  return { 'id', run.id, 'workflow', run.workflow, 'status', run.status, 'step', run.step,
    'state', Db.read('GET', Runs.key('state', run)), 'error', run.error or false }
end)

local function timeline_of(run)
  local timeline = {}
  for i, entry in ipairs(Db.read('LRANGE', Runs.key('steps', run), 0, -1)) do timeline[i] = cjson.decode(entry) end
  for i, step in ipairs(timeline) do
    local following = timeline[i + 1]
    local visit = following and (following.before or {}) or run.visit or {}
    step.status = (following or run.phase == 'enter') and (visit.status or 'succeeded') or run.status
    step.at_ms, step.jobs, step.items_failed, step.before = Clock.wall(step.at_ms), visit.jobs, visit.failed, nil
  end
  return timeline
end

-- An unfinished job of the step, and rather one that is held back than one that runs. The last is the likeliest.
local function awaited_job(run)
  local key, running = Runs.key('work', run), nil
  local ids, page = { Db.read('HGET', key, run.work.spread - 1) or nil }, { '0' }
  for _ = 1, LOOKS_FOR_AWAITED do
    page = Db.read('HSCAN', key, page[1], 'COUNT', LOOKS_FOR_AWAITED)
    for i = 2, #page[2], 2 do ids[#ids + 1] = page[2][i] end
    if page[1] == '0' or #ids > LOOKS_FOR_AWAITED then break end
  end
  for i = 1, math.min(#ids, LOOKS_FOR_AWAITED) do
    local job = Jobs.find(ids[i])
    if job and job.state == 'running' then
      running = job.id
    elseif job and Jobs.is_unfinished(job) then
      return job.id
    end
  end
  return running
end

-- A child of the step that is running, among the last few.
local function awaited_child(run)
  for index = run.work.spread - 1, math.max(0, run.work.spread - LOOKS_FOR_AWAITED), -1 do
    local child = Runs.get(Db.read('HGET', Runs.key('work', run), index))
    if child.status == 'running' then return child.id end
  end
end

local function children_of(run, after, count)
  local views, from = {}, after ~= '' and run.id .. after or ''
  for _, member in ipairs(Index.after('children', from, math.min(RUNS_A_PAGE, tonumber(count)), run.id)) do
    local child = Runs.find(string.sub(member, Job.ID_LENGTH + 1))
    views[#views + 1] = child and RunViews.of(child)
  end
  return views
end

-- queue_run_children ID AFTER COUNT
-- Returns the views of so many children past the one with the id AFTER, or from the first for ''.
Functions.register('run_children', 'reads', function(arguments)
  local reply = children_of(Runs.require(arguments[1]), arguments[2], arguments[3])
  for i, view in ipairs(reply) do reply[i] = cjson.encode(view) end
  return reply
end)

-- queue_run_definition ID
-- Returns the steps that the run started with, as workflow/definition.hpp has them.
Functions.register('run_definition', 'reads', function(arguments)
  local run = Runs.require(arguments[1])
  return { Policy.text(run.policy, 's' .. run.workflow) }
end)

-- queue_run_inspect ID CHILDREN
-- Returns as JSON the run's view with its definition, guardrails, timeline and that many of its children's views. Then
-- the start of its state, for which queue_run_state has the rest.
Functions.register('run_inspect', 'reads', function(arguments)
  local run = Runs.require(arguments[1])
  local view, outline = RunViews.of(run), Published.outline(run.policy, run.workflow)
  view.definition, view.version = { version = outline.version, hash = outline.hash }, run.version
  view.root, view.limits, view.timeline = Runs.root(run).id, run.limits, timeline_of(run)
  view.used = { max_transitions = run.transitions, max_for_each_items = run.widest, max_state_bytes = run.state_bytes,
    max_cost_units = run.cost, max_started_workflows = run.started, max_running = Runs.tally('w' .. run.workflow) }
  view.deadline_used_ms = run.deadline_at and run.limits.deadline_ms
    and math.max(0, (run.ended_at or Call.now) - run.deadline_at + run.limits.deadline_ms)
  view.asked, view.is_before_step, view.on_failure_job = run.asked, run.phase == 'enter', run.told
  view.compensations, view.awaited_job = Compensation.list(run)
  if run.work and run.work.workflow then
    view.awaited_run = Runs.is_unfinished(run) and awaited_child(run) or nil
  elseif run.work and run.work.active > 0 and (Runs.is_unfinished(run) or run.undoing) then
    view.awaited_job = awaited_job(run)
  end
  view.children = children_of(run, '', arguments[2])
  view.child_count = Db.read('ZLEXCOUNT', 'children', '(' .. run.id, '(' .. run.id .. '~')
  return { cjson.encode(view), Db.read('GETRANGE', Runs.key('state', run), 0, 65535) }
end)

-- queue_run_state ID VERSION OFFSET
-- Returns a piece of the state, or nothing if the run has moved on.
Functions.register('run_state', 'reads', function(arguments)
  local run, offset = Runs.get(arguments[1]), tonumber(arguments[3])
  if not run or run.version ~= tonumber(arguments[2]) then return {} end
  return { Db.read('GETRANGE', Runs.key('state', run), offset, offset + STATE_PIECE_BYTES - 1) }
end)

-- queue_run_totals
-- Returns a RunTotals of workflow/run_view.hpp.
Functions.register('run_totals', 'reads', function()
  local totals = { s = {}, g = {}, w = {}, f = {} }
  for name, tally in pairs(Runs.tallies()) do totals[string.sub(name, 1, 1)][string.sub(name, 2)] = tally.count end
  local failures = {}
  for name, count in pairs(totals.f) do
    local workflow, cause = string.match(name, '(.*)\t(.*)')
    failures[workflow] = failures[workflow] or {}
    failures[workflow][cause] = count
  end
  return cjson.encode({ runs = totals.s, trips = totals.g, failures = failures })
end)

return {}
