-- A run as a list shows it; workflow/run_view.hpp reads this.

local Clock = require('store/lua/clock')
local Compensation = require('workflow/lua/compensation')
local Job = require('jobs/lua/job')
local Runs = require('workflow/lua/runs')

local RunViews = {}

function RunViews.of(run)
  local work, is_unfinished = run.work, Runs.is_unfinished(run)
  local view = {
    id = run.id, workflow = run.workflow, status = run.status, step = run.step, error = run.error, cause = run.cause,
    guardrail = run.guardrail, parent = run.parent, queue = run.queue, group = run.group, priority = run.priority,
    started_at_ms = Clock.wall(Job.made_at_ms(run.id)), ended_at_ms = Clock.wall(run.ended_at),
    deadline_at_ms = Clock.wall(run.deadline_at), wakes_at_ms = is_unfinished and Clock.wall(run.wake_at) or nil,
    events = run.events, signal = run.signal, descendants = run.started, compensation = Compensation.counts(run),
  }
  if work and work.fans_out then
    view.items, view.items_done, view.items_failed = work.total, work.finished, work.failed or 0
    view.items_running = work.running or 0
    view.items_waiting = is_unfinished and work.total - work.finished - view.items_failed - view.items_running or 0
  end
  return view
end

return RunViews
