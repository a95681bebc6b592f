-- Outcomes for `queue push --wait`, which needs them whatever the retention. `waiters` counts who waits for each job.
-- When it ends, `answers` gets its view and its result, and the channel `ended:ID` a message.

local Answers = {}

-- How long an answer waits for a command that may have been killed.
local ANSWER_MS = 600000

function Answers.await(id)
  if redis.call('HINCRBY', prefix .. 'waiters', id, 1) == 1 then state.awaited = state.awaited + 1 end
end

function Answers.is_awaited(id) return state.awaited > 0 and redis.call('HEXISTS', prefix .. 'waiters', id) == 1 end

function Answers.give(job, result)
  redis.call('HSET', prefix .. 'answers', job.id, cjson.encode(View.of(job)), job.id .. 'r', result)
  Timers.set('w', job.id, now + ANSWER_MS)
  redis.call('PUBLISH', prefix .. 'ended:' .. job.id, job.state)
end

function Answers.get(id) return redis.call('HMGET', prefix .. 'answers', id, id .. 'r') end

local function forget_waiters(id)
  state.awaited = state.awaited - redis.call('HDEL', prefix .. 'waiters', id)
  redis.call('HDEL', prefix .. 'answers', id, id .. 'r')
  Timers.clear('w', id)
end

function Answers.leave(id)
  if Answers.is_awaited(id) and redis.call('HINCRBY', prefix .. 'waiters', id, -1) <= 0 then forget_waiters(id) end
end

-- A dead job that is revived has no outcome again.
function Answers.withdraw(id)
  if state.awaited > 0 then redis.call('HDEL', prefix .. 'answers', id, id .. 'r') end
end

Timers.on('w', function(id)
  if Answers.get(id)[1] then forget_waiters(id) end
end)
