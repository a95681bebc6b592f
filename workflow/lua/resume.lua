-- Taking up a failed or cancelled run where it stopped.

local Guardrails = require('workflow/lua/guardrails')
local Life = require('workflow/lua/life')
local Runs = require('workflow/lua/runs')
local StepFailures = require('workflow/lua/step_failures')
local StepJobs = require('workflow/lua/step_jobs')
local Waits = require('workflow/lua/waits')
local Walks = require('workflow/lua/walks')

local Resume = {}

-- No walk may be under way on the run, and it must not be `undone`. What has failed in its step is tried again.
function Resume.run(run)
  local too_many, work = Guardrails.check_running(run, run.workflow, run.limits, 1), run.work
  run.error, run.cause, run.guardrail, run.asked, run.ended_at, run.halted = nil, nil, nil, nil, nil, nil
  if run.index then
    Runs.set_excused(run, nil)
    StepFailures.forget(Runs.get(run.parent), run.index)
  end
  Runs.set(run, 'undoing', nil)
  Runs.set_status(run, 'running')
  Runs.update_draining(run)
  Runs.bump_version(run)
  Life.start_deadline(run)
  if Life.trip(run, too_many) then return end
  if run.phase == 'wait' then Waits.start(run) end
  -- A step that failed as it began has nothing to try again, and goes to its on_error.
  if run.phase == 'work' and work.total > 0 then
    StepFailures.clear(run)
    work.concluded = nil
    if run.visit then run.visit.failed = nil end
    local missing = work.total - (work.workflow and work.spread or work.finished + work.active)
    if Life.trip(run, Guardrails.check_results(run) or Guardrails.pay(run, missing)) then return end
    if not work.workflow and missing > 0 then work.spread, work.again = 0, true end
    StepJobs.spread_single(run)
  end
  Runs.settle(run)
  Walks.start(run, 'resume')
end

return Resume
