-- A job as users see it; jobs/job_view.hpp reads this.

local Call = require('store/lua/call')
local Clock = require('store/lua/clock')
local Db = require('store/lua/db')
local History = require('jobs/lua/history')
local Job = require('jobs/lua/job')

local View = {}

function View.of(job)
  local route, extras = job.route, job.extras
  local under_way = job.state == 'running' or job.state == 'succeeded'
  local host, started_at
  if job.state == 'running' then host, started_at = History.start_of(job.ticket) end
  return {
    id = job.id, handler = route.handler, queue = route.queue, state = job.state,
    attempts = (extras.attempts or 0) + (under_way and 1 or 0), interruptions = extras.interruptions or 0,
    error = job.state ~= 'succeeded' and extras.error or nil,
    group = route.group, priority = route.priority, limit = route.limit, cost = extras.cost, tokens = extras.tokens,
    memory_bytes = extras.memory, reached_bytes = extras.reached, concurrency_group = route.provider_group,
    unique = extras.unique, pushed_at_ms = Clock.wall(Job.made_at_ms(job.id)), run = extras.run, step = extras.step,
    at_ms = extras.at, expires_at_ms = extras.expires_at or Clock.wall(extras.expires), debounce = extras.debounce,
    max_delay_ms = extras.max_delay, order = extras.order, ended_at_ms = Clock.wall(job.ended_at),
    schedule = extras.schedule, scheduled_at_ms = extras.scheduled_at,
    traceparent = extras.traceparent, progress = extras.progress, host = host ~= '' and host or nil,
    started_at_ms = Clock.wall(started_at), class = extras.class, discard = extras.discard,
  }
end

function View.with_history(job)
  local view = View.of(job)
  view.history = History.of(job)
  return view
end

-- Nil unless the job is delayed.
function View.due_in_ms(job)
  return job.state == 'delayed' and Db.read('ZSCORE', 'delayed', job.id) - Call.now or nil
end

return View
