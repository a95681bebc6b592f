-- What a worker calls. Each call has a higher `number` than the last, and `confirmed` is that of the last one whose
-- reply arrived. If the store's last is another, then a reply or a write was lost: it does nothing and answers
-- { recover }. A call that was overtaken meets the same fate, so none takes effect twice or unseen.

local function fence_of(request)
  local fence = redis.call('HMGET', Fleet.workers_key(request.supervisor), 'member', request.worker, 'alone')
  return fence[1], tonumber(fence[2]), fence[3]
end

local function move_fence(request)
  redis.call('HSET', Fleet.workers_key(request.supervisor), request.worker, request.number)
end

-- queue_exchange REQUEST [STAMP RESULT]...
-- Records outcomes and claims. REQUEST is { supervisor, worker, number, confirmed, outcomes, notes, claim }; see
-- Outcomes and Claim. Returns the claim's answer as JSON, then the entries that it took.
Call.register('exchange', 'drains', function(arguments)
  local request = cjson.decode(arguments[1])
  local _, last, alone = fence_of(request)
  if last ~= request.confirmed then return { '{"recover":true}' } end
  move_fence(request)
  local holder, parts = Running.holder(request.supervisor, request.worker), { '{}' }
  Outcomes.successes(holder, arguments, 2, request.notes or {})
  Outcomes.others(holder, request.outcomes or {})
  Chores.run()
  if not request.claim then return parts end
  if alone and Fleet.still_runs_alone(request.supervisor, alone) then request.claim.host_idle = false end
  local answer, runs_alone = Claim.run(request.claim, holder, request.number, parts)
  if runs_alone then Fleet.give_alone(request.supervisor, Job.stamp_of(parts[2]) .. answer.batches[1].tag) end
  parts[1] = cjson.encode(answer)
  return parts
end)

-- queue_recover REQUEST [ID]...
-- Squares the store with the jobs that a worker knows it has; also its first call. REQUEST is { supervisor, worker,
-- number, confirmed, cursor }. Returns { lost } while its supervisor has no lease, { cursor } to go on with, or at last
-- { taken }: those of the ids that are somebody else's, waiting again or over. One that the store has lost may run on.
Call.register('recover', 'drains', function(arguments)
  local request, known = cjson.decode(arguments[1]), {}
  local is_member, last = fence_of(request)
  if not is_member or (last or 0) > request.number then return cjson.encode({ lost = true }) end
  move_fence(request)
  local holder = Running.holder(request.supervisor, request.worker)
  for i = 2, #arguments do known[arguments[i]] = true end
  local cursor = request.confirmed > 0 and Fleet.put_back(request.cursor, function(job)
    local unseen = job.ticket.number > request.confirmed
    return job.ticket.holder == holder and (unseen or not known[job.id])
      and { kind = unseen and 'unstarted' or 'interrupted' }
  end)
  if cursor then return cjson.encode({ cursor = cursor }) end
  local taken = {}
  for id in pairs(known) do
    local job = Running.get(id) or Jobs.find(id)
    if job and not (job.ticket and job.ticket.holder == holder) then taken[#taken + 1] = id end
  end
  return cjson.encode({ taken = taken[1] and taken })
end)
