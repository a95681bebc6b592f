-- Unique keys: the hash `unique`, from a key to the id that has it and, once that job has ended, until when; and then a
-- tab and the job's group, if it had one.

local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Hashes = require('store/lua/hashes')
local Hooks = require('jobs/lua/hooks')
local Job = require('jobs/lua/job')
local Timers = require('store/lua/timers')

local Unique = {}

local KEYS_A_SCAN = 500

-- The id that has the key, and whether its job is unfinished.
function Unique.holder(key)
  local value = Db.read('HGET', 'unique', key)
  local ends = value and tonumber(string.match(value, '^%d*', Job.ID_LENGTH + 1))
  if not value or ends and ends <= Call.now then return nil end
  return string.sub(value, 1, Job.ID_LENGTH), not ends
end

function Unique.take(key, id) Db.write('HSET', 'unique', key, id) end

local expiry_timer = Timers.define('u', function(key)
  if not Unique.holder(key) then Db.write('HDEL', 'unique', key) end
end)

-- Frees the key, if there is one, after so many milliseconds.
function Unique.free(key, id, after_ms, group)
  if not key then return end
  if after_ms <= 0 then return Db.write('HDEL', 'unique', key) end
  Db.write('HSET', 'unique', key, string.format('%s%d%s', id, Call.now + after_ms, group and '\t' .. group or ''))
  expiry_timer.set(key, Call.now + after_ms)
end

-- Frees some of the keys that the group's jobs and runs have left behind. Returns the cursor for more, or nothing at
-- the end. The first cursor is ''.
function Unique.free_group(group, cursor)
  local page, rest = Hashes.page('unique', cursor, KEYS_A_SCAN)
  for i = 1, #page, 2 do
    if string.match(page[i + 1], '\t(.*)') == group then
      Db.write('HDEL', 'unique', page[i])
      expiry_timer.clear(page[i])
    end
  end
  return rest
end

Hooks.ended.add(function(job) Unique.free(job.extras.unique, job.id, job.extras.unique_for or 0, job.route.group) end)

-- The key is the job's again, so nothing must be left to expire.
Hooks.revived.add(function(job)
  if job.extras.unique then expiry_timer.clear(job.extras.unique) end
end)

Hooks.may_retry.add(function(job)
  if not job.extras.unique then return nil end
  local holder, unfinished = Unique.holder(job.extras.unique)
  return unfinished
    and string.format('job %s is unfinished and has the same unique key, "%s"', holder, job.extras.unique)
end)

Hooks.withdrawn.add(function(job) Unique.free(job.extras.unique, job.id, 0) end)

return Unique
