-- Debounce keys: the jobs of one handler, group and key are a sequence, whose last job takes in pushes until it starts.
-- A dead job leaves the sequence, as the next one has a newer payload. Only the job that has its key's last payload
-- may be retried: the hash `last_payloads` has its id under the sequence's name, for as long as it could yet run.

local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Deadlines = require('jobs/lua/deadlines')
local Hooks = require('jobs/lua/hooks')
local Job = require('jobs/lua/job')
local Jobs = require('jobs/lua/jobs')
local Sequences = require('jobs/lua/sequences')

local function name_for(route, key) return 'd' .. route.handler .. '\n' .. (route.group or '') .. '\n' .. key end

local function name_of(job) return job.extras.debounce and name_for(job.route, job.extras.debounce) end

local function note_payload(job) Db.write('HSET', 'last_payloads', name_of(job), job.id) end

local function has_last_payload(job) return Db.read('HGET', 'last_payloads', name_of(job)) == job.id end

local function forget_payload(job)
  if job.extras.debounce and has_last_payload(job) then Db.write('HDEL', 'last_payloads', name_of(job)) end
end

local function leave(job)
  if not job.extras.debounce or job.lingers then return end
  Sequences.leave(job)
  if job.state ~= 'dead' then forget_payload(job) end
end

Sequences.name.add(name_of)

Hooks.pushed.add(function(job, terms)
  if not terms.debounce then return end
  job.extras.debounce, job.extras.max_delay = terms.debounce, terms.max_delay
  note_payload(job)
  Sequences.join(job)
end)

-- An id names its lane, so a job keeps its route. A push that is held to other limits needs a job of its own.
-- Memory is no such limit, as a claim goes by each job's own size.
local function has_same_limits(route, other)
  return route.queue == other.queue and route.limit == other.limit
    and route.provider_group == other.provider_group and route.cost_class == other.cost_class
    and route.tokens_class == other.tokens_class
end

Hooks.absorb.add(function(route, extras_text, terms, payload)
  local id = terms.debounce and Sequences.last(name_for(route, terms.debounce))
  local job = id and Jobs.find(id)
  if not job or job.state ~= 'waiting' and job.state ~= 'delayed' or Job.has_started(job) then return nil end
  if not has_same_limits(route, job.route) then return nil end
  local extras, was_due = job.extras, job.state == 'waiting'
  Jobs.take_out(job)
  for key, value in pairs(extras_text ~= '' and cjson.decode(extras_text) or {}) do extras[key] = value end
  Job.set_payload(job, payload)
  note_payload(job)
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
  return job.extras.debounce and not has_last_payload(job)
    and string.format('job %s is superseded: there has been a later payload for the same debounce key, "%s"', job.id,
      job.extras.debounce)
end)

Hooks.revived.add(function(job)
  if job.extras.debounce then Sequences.join(job) end
end)

Hooks.dismissed.add(forget_payload)

return {}
