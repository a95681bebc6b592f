-- Dead jobs, which are kept until someone acts or `retention.dead` has passed. The sorted set `died` has their ids by
-- when they died. `meta.dead_bytes` is their size, and `meta.dead_steps` how many only their runs can retry.

local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Functions = require('store/lua/functions')
local Hints = require('store/lua/hints')
local Policy = require('fleet/lua/policy')
local Records = require('jobs/lua/records')
local Retention = require('jobs/lua/retention')

local Dead = {}

-- The longest that any policy in force asks for.
local longest_keep = Policy.derive(function()
  local policies = Policy.in_force()
  local keep_ms = policies[1] and 0 or Call.NEVER
  for _, policy in ipairs(policies) do keep_ms = math.max(keep_ms, policy.keep_dead_ms or Call.NEVER) end
  return keep_ms
end)

function Dead.keep_ms() return longest_keep('') end

local function add_to(counter, count)
  local sum = (Call.meta[counter] or 0) + count
  Call.meta[counter] = sum > 0 and sum or nil
end

local function weigh(job, record_size, sign)
  add_to('dead_bytes', sign * Retention.size_of(record_size, job.extras.blob, 0))
  if job.extras.run and not job.extras.cleanup then add_to('dead_steps', sign) end
end

-- For a job whose record has that size.
function Dead.list(job, record_size, died_at)
  weigh(job, record_size, 1)
  Db.write('ZADD', 'died', string.format('%d', died_at), job.id)
end

function Dead.add(job)
  Call.meta.dead = Call.meta.dead + 1
  Dead.list(job, Records.put(job, 'dead'), Call.now)
  Hints.due(math.min(Call.NEVER, Call.now + Dead.keep_ms()))
end

-- For a job whose record has been removed.
function Dead.unlist(job)
  Call.meta.dead = Call.meta.dead - 1
  weigh(job, job.record_size, -1)
  Db.write('ZREM', 'died', job.id)
end

-- queue_dead_size
-- For a command that a full Redis has refused. Returns how many jobs are dead, and their bytes.
Functions.register('dead_size', 'reads', function()
  return { string.format('%d', Call.meta.dead), string.format('%d', Call.meta.dead_bytes or 0) }
end)

return Dead
