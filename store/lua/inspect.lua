-- Looking at jobs. These only read. In their JSON a key without a value is left out; see View for a job's keys.

local JOB_FIELDS = {
  'id', 'handler', 'queue', 'state', 'attempts', 'interruptions', 'payload', 'result', 'result_truncated', 'error',
  'group', 'priority', 'limit', 'cost', 'tokens', 'unique', 'pushed_at_ms', 'run', 'step',
}

local function result_of(job) return job.state == 'succeeded' and Records.whole_result(job) or nil end

-- queue_job ID
-- For any client. Returns field, value, ..., with nil for null.
Call.register('job', 'reads', function(arguments)
  if #arguments ~= 1 then Call.refuse('INPUT', 'queue_job takes one ID') end
  local job = Jobs.find(arguments[1]) or Call.refuse('INPUT', 'there is no job %s', Input.quote(arguments[1]))
  local view, reply = View.of(job), {}
  view.payload, view.result = RunJobs.payload(job), result_of(job)
  for i, field in ipairs(JOB_FIELDS) do
    reply[2 * i - 1], reply[2 * i] = field, view[field] ~= nil and tostring(view[field])
  end
  return reply
end)

-- queue_inspect ID
-- Returns the view (with due_in_ms if it is delayed), the payload and, if it succeeded, the result.
Call.register('inspect', 'reads', function(arguments)
  local job = Jobs.require(arguments[1])
  local view = View.of(job)
  view.due_in_ms = job.state == 'delayed' and redis.call('ZSCORE', prefix .. 'delayed', job.id) - now or nil
  return { cjson.encode(view), RunJobs.payload(job), result_of(job) }
end)

-- queue_answer ID
-- For a job pushed with `await`. Returns nothing while it is unfinished, else its view and result. Listen to the topic
-- `ended:ID`, ask whenever that speaks or reconnects, and end with queue_forget.
Call.register('answer', 'reads', function(arguments)
  local answer = Answers.get(arguments[1])
  if answer[1] then return answer end
  local job = Jobs.require(arguments[1])
  if job.state == 'waiting' or job.state == 'delayed' or job.state == 'running' then return {} end
  return { cjson.encode(View.of(job)), result_of(job) or '' }
end)

-- queue_list FILTER
-- FILTER is JSON; see Scan. Returns the cursor to go on with or '', then a view for each job. Ids sort by age.
Call.register('list', 'reads', function(arguments)
  local jobs, cursor = Scan.page(cjson.decode(arguments[1]))
  local reply = { cursor or '' }
  for i, job in ipairs(jobs) do reply[i + 1] = cjson.encode(View.of(job)) end
  return reply
end)
