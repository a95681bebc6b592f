-- Pushes a batch of messages to a framework's list, unless the set of receipts has the batch. Returns how many.
-- KEYS: the list, its receipts. ARGV: the batch, LPUSH or RPUSH, the messages.
local KEEP_SECONDS = 30 * 24 * 3600

-- Once a script has written, even a Redis at its maxmemory lets it go on.
redis.call('EXPIRE', KEYS[2], KEEP_SECONDS)
if redis.call('SADD', KEYS[2], ARGV[1]) == 0 then return 0 end
local pushed = redis.pcall(ARGV[2], KEYS[1], unpack(ARGV, 3))
if type(pushed) == 'table' then
  redis.call('DEL', KEYS[2])
  return pushed
end
redis.call('EXPIRE', KEYS[2], KEEP_SECONDS)
return #ARGV - 2
