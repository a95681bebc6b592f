-- What the store knows of each worker, and of each supervisor's workers together.

local CachedRows = require('store/lua/cached_rows')

local Workers = {}

local POOLS = CachedRows.define({
  letter = 'W',
  fields = {
    'numbers', -- as keys: those of its workers that have a row
    'alone', -- the id of the last job that got the host to itself
    'host', -- its name
  },
  blank = function(supervisor) return { id = supervisor, numbers = {}, workers = {} } end,
  is_blank = function(pool) return not pool.alone and not next(pool.numbers) end,
})

-- A worker's id is its supervisor's, a tab and its number.
local WORKERS = CachedRows.define({
  letter = 'w',
  fields = {
    'count', -- of the jobs that it holds
    'last', -- the number of its last call, while its supervisor's lease holds
    'suspects', 'victims', -- see jobs/lua/suspects.lua
  },
  blank = function(id) return { id = id, count = 0 } end,
  is_blank = function(worker) return worker.count == 0 and not worker.last end,
})

function WORKERS.tally(worker)
  if worker.count == 0 and (worker.suspects or worker.victims) then worker.suspects, worker.victims = nil, nil end
  if WORKERS.is_blank(worker) and worker.pool.numbers[worker.number] then
    worker.pool.numbers[worker.number] = nil
    POOLS.change(worker.pool)
  end
end

Workers.pool, Workers.change_pool = POOLS.get, POOLS.change

function Workers.get(supervisor, number)
  local pool = POOLS.get(supervisor)
  local worker = pool.workers[number]
  if not worker then
    worker = WORKERS.get(string.format('%s\t%d', supervisor, number))
    worker.pool, worker.number, pool.workers[number] = pool, number, worker
  end
  return worker
end

-- Whoever sets a stored field of a worker calls this too.
function Workers.change(worker)
  WORKERS.change(worker)
  if worker.pool.numbers[worker.number] then return end
  worker.pool.numbers[worker.number] = true
  POOLS.change(worker.pool)
end

-- A list of the supervisor's workers.
function Workers.all(supervisor)
  local workers = {}
  for number in pairs(POOLS.get(supervisor).numbers) do workers[#workers + 1] = Workers.get(supervisor, number) end
  return workers
end

function Workers.hold(worker, count)
  worker.count = math.max(0, worker.count + count)
  Workers.change(worker)
end

-- The worker's next call will be told to recover.
function Workers.end_session(worker)
  worker.last = nil
  Workers.change(worker)
end

return Workers
