-- Debounce keys: one handler's jobs with one key are a sequence, whose last job takes in pushes until it starts.
-- A dead job leaves the sequence, as the next one has a newer payload.

local Call = require('store/lua/call')
local Deadlines = require('jobs/lua/deadlines')
local Hooks = require('jobs/lua/hooks')
local Job = require('jobs/lua/job')
local Jobs = require('jobs/lua/jobs')
local Sequences = require('jobs/lua/sequences')

local function name_for(handler, key) return 'd' .. handler .. '\n' .. key end

local function name_of(job) return job.extras.debounce and name_for(job.route.handler, job.extras.debounce) end

local function leave(job)
  if job.extras.debounce and not job.lingers then Sequences.leave(job) end
end

Sequences.name.add(name_of)

Hooks.pushed.add(function(job, terms)
  if not terms.debounce then return end
  job.extras.debounce, job.extras.max_delay = terms.debounce, terms.max_delay
  Sequences.join(job)
end)

local function class_of(route) return string.match(route.set, '[^\t]*$') end

-- An id names its lane, so the job keeps its route, and takes only such figures as that lane may hold.
local function take_figures(job, route, extras_text)
  if extras_text == '' or class_of(route) ~= class_of(job.route) then return end
  for key, value in pairs(cjson.decode(extras_text)) do job.extras[key] = value end
end

Hooks.absorb.add(function(route, extras_text, terms, payload)
  local id = terms.debounce and Sequences.last(name_for(route.handler, terms.debounce))
  local job = id and Jobs.find(id)
  if not job or job.state ~= 'waiting' and job.state ~= 'delayed' or Job.has_started(job) then return nil end
  local extras, was_due = job.extras, job.state == 'waiting'
  Jobs.take_out(job)
  take_figures(job, route, extras_text)
  Job.set_payload(job, payload)
  Deadlines.set(job, terms)
  extras.max_delay = terms.max_delay or extras.max_delay
  local delay = math.min(terms.delay, Job.made_at_ms(id) + (extras.max_delay or Call.NEVER) - Call.now)
  -- A job that is put off no further has been waiting all along.
  if was_due and delay <= 0 then Jobs.enqueue(job) else Jobs.delay(job, math.max(0, delay)) end
  return id
end)

Hooks.started.add(function(extras, _, claim)
  if extras.debounce then Sequences.note_start(claim) end
end)

Hooks.ended.add(leave)

Hooks.process_gone.add(leave)

Hooks.withdrawn.add(leave)

Hooks.may_retry.add(function(job)
  local last = job.extras.debounce and Sequences.last(name_of(job))
  return last and Job.time_of(last) > Job.time_of(job.id)
    and string.format('job %s is unfinished and has a later payload for the same debounce key, "%s"', last,
      job.extras.debounce)
end)

Hooks.revived.add(function(job)
  if job.extras.debounce then Sequences.join(job) end
end)

return {}
