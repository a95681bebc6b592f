-- A sequence is jobs that run one at a time, oldest first. All but its first are `held` (see jobs/lua/jobs.lua), so no
-- claim ever meets them. The sorted set `sequences` has a sequence's name, a tab and an id for each job.

local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Hook = require('store/lua/hook')
local Hooks = require('jobs/lua/hooks')
local Index = require('store/lua/index')
local Job = require('jobs/lua/job')
local Jobs = require('jobs/lua/jobs')
local Phases = require('store/lua/phases')
local Records = require('jobs/lua/records')

local Sequences = {
  -- (job): return the name of the job's sequence, if it has one of your kind.
  name = Hook.new(),
}
-- The joins that this call has yet to write, so that a batch of pushes need not write between its reads:
-- { members, last }, where `last` has an id by name.
local joined

local HELD_JOBS_SAMPLED = 32

Phases.begin.add(function() joined = nil end)

local function save()
  if joined then Db.write_all('ZADD', 'sequences', joined.members) end
  joined = nil
end

Phases.save.add(save)

local function id_in(member) return member and string.sub(member, -Job.ID_LENGTH) end

-- The id of the newest job, or of the newest that is older than `before`.
function Sequences.last(name, before)
  if joined and joined.last[name] then return joined.last[name] end
  local start = '(' .. name .. '\t'
  return id_in(Db.read('ZREVRANGEBYLEX', 'sequences', start .. (before or '~'), start, 'LIMIT', '0', '1')[1])
end

-- How many jobs are older than `before`, or how many there are. Only for a call that reads.
function Sequences.count(name, before)
  return Db.read('ZLEXCOUNT', 'sequences', '(' .. name .. '\t', '(' .. name .. '\t' .. (before or '~'))
end

-- For a job that is nowhere yet, and newer than all of its sequence.
function Sequences.join(job)
  local name = Sequences.name.first(job)
  job.extras.held = Sequences.last(name) and true
  joined = joined or { members = {}, last = {} }
  local members = joined.members
  members[#members + 1], members[#members + 2], joined.last[name] = '0', name .. '\t' .. job.id, job.id
end

-- For a claim that takes the first job of a sequence. The steps are for the call that will end the claim's jobs.
function Sequences.note_start(claim)
  claim.limited = true
  Call.spend(3)
end

-- Lets the next job go, if this one was the first.
function Sequences.leave(job)
  local name = Sequences.name.first(job)
  save()
  local front = Index.after('sequences', '', 2, name .. '\t')
  Index.remove('sequences', name .. '\t' .. job.id)
  Call.spend(1)
  local successor = id_in(front[1]) == job.id and front[2] and Records.get(id_in(front[2]))
  if successor then Jobs.release(successor) end
end

-- The id and the state of the job whose turn it is. A cancelled job keeps its turn until its process is gone.
local function first_of(name)
  local id = id_in(Index.after('sequences', '', 1, name .. '\t')[1])
  local job = Jobs.find(id)
  return id, job and job.state or 'cancelled'
end

-- What a held job waits behind; jobs/wait_facts.hpp reads this.
function Sequences.ahead_of(job)
  local name = Sequences.name.first(job)
  local first, state = first_of(name)
  return { count = Sequences.count(name, job.id), first = first, state = state, last = Sequences.last(name, job.id) }
end

-- The job ahead may be running in another pool.
Hooks.pending.add(function(claimant)
  save()
  for _, queue in ipairs(claimant.queues or { false }) do
    for _, job in ipairs(Records.held(queue, '', HELD_JOBS_SAMPLED)) do
      Call.spend(2)
      local _, state = first_of(Sequences.name.first(job))
      if (state == 'running' or state == 'cancelled') and claimant.offer(job.route.handler) then return true end
    end
    if Call.is_spent() then return nil end
  end
end)

return Sequences
