-- What a failed job or child means for its step: it is tolerated, or the step fails. A step that has `on_error` then
-- stops the rest of its work, and leaves the route to a move. The sorted set `errors:ID` has the failures of the run's
-- step by their index, each as workflow/step_failure.hpp reads it.

local Db = require('store/lua/db')
local Guardrails = require('workflow/lua/guardrails')
local Runs = require('workflow/lua/runs')
local Walks = require('workflow/lua/walks')

local StepFailures = {}

local function count(run, change)
  local failed = (run.work.failed or 0) + change
  run.work.failed = failed > 0 and failed or nil
  if run.visit then run.visit.failed = run.work.fans_out and run.work.failed or nil end
end

function StepFailures.at(run, index)
  return run.work.failed and Db.read('ZRANGEBYSCORE', Runs.key('errors', run), index, index)[1]
end

-- `item` is { index, job or run, error }.
function StepFailures.note(run, item)
  if StepFailures.at(run, item.index or 0) then return end
  Db.write('ZADD', Runs.key('errors', run), item.index or 0, cjson.encode(item))
  count(run, 1)
end

-- For a child that is resumed.
function StepFailures.forget(run, index)
  local noted = StepFailures.at(run, index)
  if not noted then return end
  Db.write('ZREM', Runs.key('errors', run), noted)
  count(run, -1)
  Runs.bump_version(run)
  if Runs.is_unfinished(run) then Runs.settle(run) end
end

function StepFailures.clear(run)
  local work = run.work
  if work.failed then Db.write('UNLINK', Runs.key('errors', run)) end
  work.failed, work.has_failed = nil, nil
end

function StepFailures.are_tolerated(work) return (work.failed or 0) <= (work.max_failures or 0) end

local function past_the_limit(work, failure)
  if not work.fans_out then return failure end
  if not work.max_failures then
    failure.error = failure.error .. ' (max_failures is 0)'
    return failure
  end
  local start = string.format('max_failures: the limit is %d of %d, and %d failed; ', work.max_failures, work.total,
    work.failed)
  return { cause = 'max_failures', error = start .. failure.error, unquoted = start .. failure.unquoted }
end

-- Takes a failure in the step of an unfinished run. Returns what to fail the run with, unless it goes on.
function StepFailures.take(run, item, failure)
  local work = run.work
  if work.has_failed then return nil end
  StepFailures.note(run, item)
  if not StepFailures.are_tolerated(work) then
    if not work.catches then return past_the_limit(work, failure) end
    work.has_failed = true
    Guardrails.pay_back(run)
    Runs.bump_version(run)
    if work.fans_out then Walks.start(run, 'abandon') end
  end
  if work.has_failed or Runs.is_work_over(work) then Runs.settle(run) end
end

return StepFailures
