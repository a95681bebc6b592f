-- Looking at jobs. These only read. In their JSON a key without a value is left out; jobs/lua/view.lua has a job's.

local Answers = require('jobs/lua/answers')
local Call = require('store/lua/call')
local Clock = require('store/lua/clock')
local Filter = require('jobs/lua/filter')
local Functions = require('store/lua/functions')
local Hooks = require('jobs/lua/hooks')
local Job = require('jobs/lua/job')
local Jobs = require('jobs/lua/jobs')
local Records = require('jobs/lua/records')
local Scan = require('jobs/lua/scan')
local View = require('jobs/lua/view')

local JOB_FIELDS = {
  'id', 'handler', 'queue', 'state', 'attempts', 'interruptions', 'payload', 'result', 'error',
  'group', 'priority', 'limit', 'cost', 'tokens', 'unique', 'pushed_at_ms', 'due_in_ms', 'run', 'step',
  'memory_bytes', 'reached_bytes', 'concurrency_group',
  'at_ms', 'expires_at_ms', 'debounce', 'max_delay_ms', 'order',
  'schedule', 'scheduled_at_ms', 'ended_at_ms',
  'traceparent', 'host', 'started_at_ms', 'progress', 'history',
  'class', 'discard',
}

local function payload_of(job)
  local stored = Job.whole_payload(job)
  return Hooks.payload.first(job, stored) or stored
end

local function result_of(job) return job.state == 'succeeded' and Records.whole_result(job) or nil end

-- queue_job ID
-- For any client. Returns field, value, ..., with nil for null.
Functions.register('job', 'reads', function(arguments)
  if #arguments ~= 1 then Call.refuse('INPUT', 'queue_job takes one ID') end
  local job = Jobs.require(arguments[1], 'INPUT')
  local view, reply = View.with_history(job), {}
  view.history = view.history and cjson.encode(view.history) or '[]'
  view.payload, view.result, view.due_in_ms = payload_of(job), result_of(job), View.due_in_ms(job)
  for i, field in ipairs(JOB_FIELDS) do
    reply[2 * i - 1], reply[2 * i] = field, view[field] ~= nil and tostring(view[field])
  end
  return reply
end)

-- queue_inspect ID
-- Returns the view (with due_in_ms if it is delayed), the payload and, if it succeeded, the result.
Functions.register('inspect', 'reads', function(arguments)
  local job = Jobs.require(arguments[1])
  local view = View.with_history(job)
  view.due_in_ms = View.due_in_ms(job)
  return { cjson.encode(view), payload_of(job), result_of(job) }
end)

-- queue_answer ID
-- For a job pushed with `await`. Returns its view and result, or while it is unfinished its progress or nothing. Listen
-- to the topic `ended:ID`, ask whenever that speaks or reconnects, and end with queue_forget.
Functions.register('answer', 'reads', function(arguments)
  local answer = Answers.get(arguments[1])
  if answer[1] then return answer end
  local job = Jobs.require(arguments[1])
  if Jobs.is_unfinished(job) then return { job.extras.progress } end
  return { cjson.encode(View.with_history(job)), result_of(job) or '' }
end)

-- queue_list FILTER
-- FILTER is JSON; see jobs/lua/filter.lua. Returns the cursor to go on with or '', then a view for each job.
Functions.register('list', 'reads', function(arguments)
  local jobs, cursor = Scan.page(cjson.decode(arguments[1]))
  local reply = { cursor or '' }
  for i, job in ipairs(jobs) do reply[i + 1] = cjson.encode(View.of(job)) end
  return reply
end)

-- queue_causes FILTER
-- Returns the cursor to go on with or '', then a CauseCount (see jobs/selection.hpp) for each cause in that page.
Functions.register('causes', 'reads', function(arguments)
  local filter, counts = cjson.decode(arguments[1]), {}
  local jobs, cursor = Scan.page(filter)
  for _, job in ipairs(jobs) do
    local cause, handler = Filter.cause_of(filter, job), job.route.handler
    local at = Clock.wall(job.ended_at or Job.made_at_ms(job.id))
    local count = counts[cause] or { cause = cause, count = 0, first_at_ms = at, last_at_ms = at, handlers = {} }
    counts[cause], count.count, count.handlers[handler] = count, count.count + 1, (count.handlers[handler] or 0) + 1
    count.first_at_ms = math.min(count.first_at_ms, at)
    if at >= count.last_at_ms then count.last_at_ms, count.example = at, job.id end
  end
  local reply = { cursor or '' }
  for _, count in pairs(counts) do reply[#reply + 1] = cjson.encode(count) end
  return reply
end)

-- queue_classes FILTER
-- Likewise, with a ClassCount for each class in that page.
Functions.register('classes', 'reads', function(arguments)
  local jobs, cursor = Scan.page(cjson.decode(arguments[1]))
  local counts, reply = {}, { cursor or '' }
  for _, job in ipairs(jobs) do
    local class, handler = job.extras.class, job.route.handler
    local count = counts[class or ''] or { class = class, count = 0, handlers = {} }
    counts[class or ''], count.count = count, count.count + 1
    count.handlers[handler] = (count.handlers[handler] or 0) + 1
  end
  for _, count in pairs(counts) do reply[#reply + 1] = cjson.encode(count) end
  return reply
end)

return {}
