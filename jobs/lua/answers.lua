-- Outcomes for `queue push --wait`, which needs them whatever the retention. The hash `waiters` counts who waits for
-- each job. When the job ends, the hash `answers` gets its view and its result, and the channel `ended:ID` a message.

local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Hashes = require('store/lua/hashes')
local Hooks = require('jobs/lua/hooks')
local Timers = require('store/lua/timers')
local View = require('jobs/lua/view')

local Answers = {}

-- How long an answer waits for a command that may have been killed.
local ANSWER_MS = 600000

local function waiters_for(id) return Call.meta.awaited > 0 and tonumber(Db.read('HGET', 'waiters', id)) or 0 end

function Answers.is_awaited(id) return waiters_for(id) > 0 end

function Answers.get(id) return Db.read('HMGET', 'answers', id, id .. 'r') end

local forget_timer

local function count_waiters(id, change)
  local before = waiters_for(id)
  local after = math.max(0, before + change)
  Call.meta.awaited = Call.meta.awaited + math.min(after, 1) - math.min(before, 1)
  if after > 0 then return Db.write('HSET', 'waiters', id, after) end
  Db.write('HDEL', 'waiters', id)
  Db.write('HDEL', 'answers', id, id .. 'r')
  forget_timer.clear(id)
end

forget_timer = Timers.define('w', function(id)
  if Answers.get(id)[1] then count_waiters(id, -Call.NEVER) end
end)

function Answers.await(id) count_waiters(id, 1) end

function Answers.leave(id) count_waiters(id, -1) end

-- Drops some of the answers of the group's jobs, which killed commands have left. Returns the cursor for more, or
-- nothing at the end. The first cursor is ''.
function Answers.drop_group(group, cursor)
  local page, rest = Hashes.page('waiters', cursor, 50)
  for i = 1, #page, 2 do
    local view = Db.read('HGET', 'answers', page[i])
    if view and cjson.decode(view).group == group then count_waiters(page[i], -Call.NEVER) end
  end
  return rest
end

-- Has those who wait for the unfinished job ask again.
function Answers.prompt(job)
  if Answers.is_awaited(job.id) then Db.publish('ended:' .. job.id, job.state) end
end

local function give(job, result)
  if not Answers.is_awaited(job.id) then return end
  Db.write('HSET', 'answers', job.id, cjson.encode(View.with_history(job)), job.id .. 'r', result or '')
  forget_timer.set(job.id, Call.now + ANSWER_MS)
  Db.publish('ended:' .. job.id, job.state)
end

Hooks.ended.add(give)

Hooks.withdrawn.add(give)

Hooks.revived.add(function(job)
  if Call.meta.awaited > 0 then Db.write('HDEL', 'answers', job.id, job.id .. 'r') end
end)

return Answers
