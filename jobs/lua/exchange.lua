-- What a worker calls. Each call has a higher `number` than the last, and `confirmed` is that of the last call whose
-- reply arrived. If the store's last is another, a reply or a write was lost: the store does nothing and answers
-- { recover }. A call that was overtaken meets the same fate, so none takes effect twice or unseen.

local Claim = require('jobs/lua/claim')
local Clock = require('store/lua/clock')
local Functions = require('store/lua/functions')
local Job = require('jobs/lua/job')
local Jobs = require('jobs/lua/jobs')
local Maintenance = require('store/lua/maintenance')
local Members = require('fleet/lua/members')
local Outcomes = require('jobs/lua/outcome')
local PutBack = require('jobs/lua/put_back')
local Restarts = require('jobs/lua/restarts')
local Running = require('jobs/lua/running')
local Workers = require('jobs/lua/workers')

local function note_call(worker, request)
  worker.last = request.number
  Workers.change(worker)
end

local function set_alone(pool, id)
  pool.alone = id
  Workers.change_pool(pool)
end

-- Two workers of an idle host may claim at once, and only one of them may get a job that must run alone.
local function has_job_alone(pool)
  local job = Running.get(pool.alone)
  if job and job.ticket.supervisor == pool.id then return true end
  set_alone(pool, nil)
  return false
end

Members.lease_ended.add(function(supervisor)
  for _, worker in ipairs(Workers.all(supervisor)) do Workers.end_session(worker) end
  set_alone(Workers.pool(supervisor), nil)
end)

-- queue_exchange REQUEST [STAMP RESULT]...
-- Records outcomes, and then claims. REQUEST is { supervisor, worker, number, confirmed, clock, outcomes, notes, claim,
-- restarted_at }. Returns the claim's answer as JSON, then the parts of the jobs that it took; see jobs/lua/take.lua.
-- A worker that has yet to hear of a restart gets that in place of jobs, and claims again.
Functions.register('exchange', 'updates', function(arguments)
  local request = cjson.decode(arguments[1])
  local worker, parts = Workers.get(request.supervisor, request.worker), { '{}' }
  if worker.last ~= request.confirmed then return { '{"recover":true}' } end
  note_call(worker, request)
  Clock.witness(request.clock, Members.anchor(request.supervisor))
  Outcomes.successes(worker, arguments, 2, request.notes)
  if request.outcomes then Outcomes.others(worker, request.outcomes) end
  Maintenance.run()
  if not request.claim then return parts end
  local restart = Restarts.since(request.restarted_at or 0)
  if restart then return { cjson.encode({ restart = restart, again = 0, wanted = request.claim.reserved }) } end
  if worker.pool.alone and has_job_alone(worker.pool) then request.claim.host_idle = false end
  local answer, runs_alone = Claim.run({ request = request.claim, supervisor = request.supervisor, worker = worker,
    number = request.number, parts = parts, batches = {}, taken = 0, bytes = 0 })
  if runs_alone then set_alone(worker.pool, Job.stamp_of(parts[2]) .. answer.batches[1].tag) end
  parts[1] = cjson.encode(answer)
  return parts
end)

-- queue_recover REQUEST [ID]...
-- Squares the store with the jobs that a worker knows it has; also a worker's first call. REQUEST is { supervisor,
-- worker, number, confirmed, cursor, host }. Returns { lost } while the supervisor has no lease, { cursor } to go on
-- with, or at last { taken }: the ids that are another's, waiting again or over. A job that the store has lost may run
-- on.
Functions.register('recover', 'updates', function(arguments)
  local request, known = cjson.decode(arguments[1]), {}
  local worker = Workers.get(request.supervisor, request.worker)
  if not Members.get(request.supervisor) or (worker.last or 0) > request.number then
    return cjson.encode({ lost = true })
  end
  note_call(worker, request)
  worker.pool.host = request.host
  Workers.change_pool(worker.pool)
  for i = 2, #arguments do known[arguments[i]] = true end
  local cursor = request.confirmed > 0 and PutBack.some(request.cursor, function(job)
    local unseen = job.ticket.number > request.confirmed
    return job.ticket.worker == worker and (unseen or not known[job.id])
      and { kind = unseen and 'unstarted' or 'interrupted', error = 'the store lost its outcome' }
  end)
  if cursor then return cjson.encode({ cursor = cursor }) end
  local taken = {}
  for id in pairs(known) do
    local job = Running.get(id) or Jobs.find(id)
    if job and not (job.ticket and job.ticket.worker == worker) then taken[#taken + 1] = id end
  end
  return cjson.encode({ taken = taken[1] and taken })
end)

return {}
