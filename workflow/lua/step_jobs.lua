-- The jobs of a run's step. A run's `work` is what workflow/machine.cpp asks for:
--   total                     how many jobs or children
--   handler, or workflow      a handler comes with any of queue, group, limit, cost and tokens
--   fans_out, keeps           the step has items, and keeps their results
--   cut_from, cut_to          the bytes of the state that an item's payload leaves out
--   max_failures              how many of those may fail
--   catches, undoable         the step has on_error; it has compensate
-- and the step's progress:
--   spread                    the next index to make
--   owed, active, finished    how many are paid for and not made, are unfinished jobs, and have succeeded
--   running, failed           how many run now, and have failed; see workflow/lua/step_failures.lua
--   has_failed, concluded     the step has failed and the run goes on; the run has stopped and made its last move
--   bytes, price              the size of their results, and the cost of one job
--   again                     the run has been resumed, so an index may have its job or its result already
-- Such a job's extras have:
--   run, step, item           `item` is its index, if the step fans out
--   charge                    what the run has been charged for the job's next start
--   begun                     that start has happened, and was interrupted
--   shared                    its payload lacks the state; the value is the transition's number, which names the state

local Clock = require('store/lua/clock')
local Db = require('store/lua/db')
local Guardrails = require('workflow/lua/guardrails')
local Index = require('store/lua/index')
local Job = require('jobs/lua/job')
local Jobs = require('jobs/lua/jobs')
local Life = require('workflow/lua/life')
local Runs = require('workflow/lua/runs')
local StepFailures = require('workflow/lua/step_failures')

local StepJobs = {}

-- A larger state is not copied into the step's job.
local COPIED_STATE_BYTES = 256 * 1024
local JOBS_REMEMBERED = 3

local function route_of(run)
  local work = run.work
  return Job.route_for({ queue = work.queue or run.queue, handler = work.handler, step_group = work.group,
    step_limit = work.limit, cost = work.cost, tokens = work.tokens, group = run.group, priority = run.priority })
end

-- After a resume: whether the index still needs a new job. A dead one gets fresh attempts instead, and keeps its id.
local function needs_job(run, index)
  if Db.read('HEXISTS', Runs.key('results', run), index) == 1 or StepFailures.at(run, index) then return false end
  local id, work = Db.read('HGET', Runs.key('work', run), index), run.work
  local job = id and Jobs.find(id)
  if job and job.state == 'dead' then
    job.extras.charge, job.extras.begun, work.owed, work.active = work.price, nil, work.owed - 1, work.active + 1
    Index.remove(Runs.key('dead', run), id)
    Jobs.revive(job)
  end
  return not job
end

-- Enqueues the next jobs of the step, with the payloads from `payloads[first]` on.
function StepJobs.spread(run, payloads, first, shared)
  local work, route, count = run.work, route_of(run), #payloads - first + 1
  local extras = { run = run.id, step = run.step, cost = work.cost, tokens = work.tokens, charge = work.price,
    shared = shared and run.transitions or nil, traceparent = run.traceparent }
  for key, value in pairs(Runs.root(run).marks or {}) do extras[key] = value end
  local first_stamp, members, ids = Clock.stamps(count), {}, {}
  for i = 0, count - 1 do
    local index, payload = work.spread + i, payloads[first + i]
    if not work.again or needs_job(run, index) then
      local stamp, last = Job.stamp_at(first_stamp + i), #ids
      extras.item, extras.blob = work.fans_out and index or nil, #payload > Job.INLINE_BYTES and #payload or nil
      if extras.blob then Job.put_blob(stamp .. route.tag, payload) end
      ids[last + 1], ids[last + 2] = string.format('%d', index), stamp .. route.tag
      if run.visit and index < JOBS_REMEMBERED then
        run.visit.jobs = run.visit.jobs or {}
        run.visit.jobs[index + 1] = stamp .. route.tag
      end
      members[#members + 1] = route.prefix .. stamp .. Job.extras_text(extras) .. '\n'
        .. (extras.blob and '' or payload)
    end
  end
  local made = #ids / 2
  work.spread, work.owed, work.active = work.spread + count, work.owed - made, work.active + made
  if made == 0 then return end
  Db.write_all('HSET', Runs.key('work', run), ids)
  Jobs.enqueue_all(route, members)
end

-- Enqueues the job of a step that has just one, if that is still to do.
function StepJobs.spread_single(run)
  local work, shared = run.work, run.state_bytes > COPIED_STATE_BYTES
  if work.fans_out or work.spread == work.total then return end
  StepJobs.spread(run, { shared and '' or Db.read('GET', Runs.key('state', run)) }, 1, shared)
end

function StepJobs.withdraw(job)
  local run = Runs.get(job.extras.run)
  job.extras.error = run and Runs.is_unfinished(run) and 'its step has failed' or 'its run has ended'
  Jobs.cancel(job)
end

-- Counts a result of the step, of that size as JSON.
function StepJobs.count_result(run, bytes)
  local work = run.work
  work.finished, work.bytes = work.finished + 1, work.bytes + bytes + 1
  if not Runs.is_unfinished(run) or Life.trip(run, Guardrails.check_results(run)) then return end
  if Runs.is_work_over(work) then Runs.settle(run) end
end

return StepJobs
