-- Moves a batch of a framework's messages to a holding list; frameworks/holding.hpp has the arguments and the reply.
local from, holding, done, batch, kind = KEYS[1], KEYS[2], ARGV[1], ARGV[2], ARGV[3]
local most, room, since, now, skipped = tonumber(ARGV[4]), tonumber(ARGV[5]), ARGV[6], ARGV[7], tonumber(ARGV[8])
local LARGEST_PIECE, MOST_PASSED = 16, 1000

local held = redis.call('LINDEX', holding, 0)
if held and held ~= done then return { 'held', '', '', redis.call('LRANGE', holding, 0, -1) } end
-- Once a script has written, even a Redis at its maxmemory lets it go on.
redis.call('DEL', holding)

local taken, skip, next_due, read, last_size = {}, '', '', 0, 1

local function has_room() return #taken < most and room > 0 end

local function count(message) read, last_size, room = read + 1, #message + 1, room - #message end

-- How many to read at once. Any may be huge, and all that are read are copied.
local function piece_size() return math.min(LARGEST_PIECE, read + 1, math.ceil(room / last_size), most - #taken) end

local function read_list()
  while has_room() do
    local size = piece_size()
    local first, last = read, read + size - 1
    if kind == 'right' then first, last = -last - 1, -first - 1 end
    local piece = redis.call('LRANGE', from, first, last)
    for i = 1, #piece do
      taken[read + 1] = piece[kind == 'right' and #piece + 1 - i or i]
      count(taken[read + 1])
    end
    if #piece < size then return end
  end
end

local function is_ours(message, queues)
  if not next(queues) then return true end
  local ok, job = pcall(cjson.decode, message)
  local queue = ok and type(job) == 'table' and job.queue or not ok and string.match(message, '"queue": ?"([^"]*)"')
  return type(queue) ~= 'string' or queues[queue]
end

local function read_set()
  local queues, passed = {}, 0
  for i = 9, #ARGV do queues[ARGV[i]] = true end
  local rank = redis.call('ZCOUNT', from, '-inf', '(' .. since) + skipped
  local due = redis.call('ZCOUNT', from, '-inf', now)
  while rank < due and has_room() and passed < MOST_PASSED do
    for _, message in ipairs(redis.call('ZRANGE', from, rank, math.min(rank + piece_size(), due) - 1)) do
      if is_ours(message, queues) then taken[#taken + 1] = message else passed = passed + 1 end
      count(message)
      rank = rank + 1
    end
  end
  skip = rank < due and skipped + passed or ''
  next_due = redis.call('ZRANGE', from, due, due, 'WITHSCORES')[2] or ''
end

if most > 0 then (kind == 'set' and read_set or read_list)() end
if not taken[1] then return { 'none', skip, next_due } end
redis.call('SET', KEYS[3], batch, 'NX')
batch = redis.call('GET', KEYS[3]) .. '/' .. batch
redis.call('RPUSH', holding, batch, unpack(taken))
local removed = kind == 'set' and redis.pcall('ZREM', from, unpack(taken))
  or redis.pcall('LTRIM', from, kind == 'left' and #taken or 0, kind == 'left' and -1 or -#taken - 1)
if type(removed) == 'table' and removed.err then
  redis.call('DEL', holding)
  return removed
end
return { 'new', skip, next_due, batch, taken }
