-- A job as users see it.

local View = {}

function View.of(job)
  local route, extras = job.route, job.extras
  local under_way = job.state == 'running' or job.state == 'succeeded'
  return {
    id = job.id, handler = route.handler, queue = route.queue, state = job.state,
    attempts = (extras.attempts or 0) + (under_way and 1 or 0), interruptions = extras.interruptions or 0,
    result_truncated = extras.truncated or false, error = job.state ~= 'succeeded' and extras.error or nil,
    group = route.group, priority = route.priority, limit = route.limit, cost = extras.cost, tokens = extras.tokens,
    unique = extras.unique, pushed_at_ms = math.floor(Job.time_of(job.id) / 1000), run = extras.run, step = extras.step,
  }
end
