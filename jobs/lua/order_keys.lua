-- Order keys: the jobs with one key are a sequence, in which a dead job keeps its place. The index `stuck_orders` has
-- the ids of those dead jobs.

local Db = require('store/lua/db')
local Functions = require('store/lua/functions')
local Hooks = require('jobs/lua/hooks')
local Index = require('store/lua/index')
local Records = require('jobs/lua/records')
local Sequences = require('jobs/lua/sequences')

local STUCK_KEYS_READ, STUCK_KEYS_SHOWN = 100, 5

local function name_of(job) return job.extras.order and 'o' .. job.extras.order end

local function leave(job)
  if job.extras.order then Sequences.leave(job) end
end

Sequences.name.add(name_of)

Hooks.pushed.add(function(job, terms)
  if not terms.order then return end
  job.extras.order = terms.order
  Sequences.join(job)
end)

Hooks.started.add(function(extras, _, claim)
  if extras.order then Sequences.note_start(claim) end
end)

Hooks.ended.add(function(job)
  if not job.extras.order or job.lingers then return end
  if job.state == 'dead' then Index.add('stuck_orders', job.id) else Sequences.leave(job) end
end)

Hooks.process_gone.add(leave)

Hooks.withdrawn.add(leave)

Hooks.revived.add(function(job)
  if job.extras.order then Index.remove('stuck_orders', job.id) end
end)

Hooks.may_cancel_dead.add(name_of)

Hooks.dismissed.add(function(job)
  if not job.extras.order then return end
  Index.remove('stuck_orders', job.id)
  Sequences.leave(job)
end)

-- queue_stuck_orders
-- Returns the JSON that jobs/stuck_orders.hpp declares.
Functions.register('stuck_orders', 'reads', function()
  local worst = {}
  for i, job in ipairs(Records.get_all(Index.after('stuck_orders', '', STUCK_KEYS_READ))) do
    worst[i] = { key = job.extras.order, job = job.id, behind = Sequences.count(name_of(job)) - 1 }
  end
  table.sort(worst, function(a, b) return a.behind > b.behind or a.behind == b.behind and a.job < b.job end)
  for i = #worst, STUCK_KEYS_SHOWN + 1, -1 do worst[i] = nil end
  return { cjson.encode({ count = Db.read('ZCARD', 'stuck_orders'), worst = worst[1] and worst }) }
end)

return {}
