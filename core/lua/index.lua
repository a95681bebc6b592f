-- Ordered sets of names, and timers. No key has a TTL, so whatever expires does so through a timer.

local Index = {}

function Index.add(name, member) redis.call('ZADD', prefix .. name, '0', member) end

function Index.remove(name, member) redis.call('ZREM', prefix .. name, member) end

-- Up to `count` members past `after` ('' for the first), and with `start` only those that begin with it.
function Index.after(name, after, count, start)
  local from = '(' .. (start and after == '' and start or after)
  return redis.call('ZRANGEBYLEX', prefix .. name, from, start and '(' .. start .. '\255' or '+', 'LIMIT', 0, count)
end

-- The lowest score in a sorted set.
function Index.earliest(name)
  return tonumber(redis.call('ZRANGE', prefix .. name, 0, 0, 'WITHSCORES')[2]) or NEVER
end

local Timers = {}
local timer_actions = {}

-- `kind` is one letter.
function Timers.on(kind, action) timer_actions[kind] = action end

function Timers.set(kind, subject, at)
  redis.call('ZADD', prefix .. 'timers', at, kind .. subject)
  Call.due(at)
end

function Timers.clear(kind, subject) redis.call('ZREM', prefix .. 'timers', kind .. subject) end

-- Fires some of those that are due, and returns when the next is.
function Timers.fire()
  local due = redis.call('ZRANGEBYSCORE', prefix .. 'timers', '-inf', now, 'LIMIT', 0, 50)
  Call.each('ZREM', prefix .. 'timers', due)
  for _, timer in ipairs(due) do timer_actions[string.sub(timer, 1, 1)](string.sub(timer, 2)) end
  return Index.earliest('timers')
end
