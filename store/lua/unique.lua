-- Unique keys: the hash `unique`, from a key to the id of the job that has it and, once that has ended, until when.

local Unique = {}

-- The job that has the key, and whether it is unfinished.
function Unique.holder(key)
  local value = redis.call('HGET', prefix .. 'unique', key)
  local ends = value and tonumber(string.sub(value, ID_LENGTH + 1))
  if not value or ends and ends <= now then return nil end
  return string.sub(value, 1, ID_LENGTH), not ends
end

function Unique.take(key, id) redis.call('HSET', prefix .. 'unique', key, id) end

function Unique.free(job, lingers)
  local key = job.extras.unique
  if not key then return end
  if lingers and (job.extras.unique_for or 0) > 0 then
    redis.call('HSET', prefix .. 'unique', key, string.format('%s%d', job.id, now + job.extras.unique_for))
    Timers.set('u', key, now + job.extras.unique_for)
  else
    redis.call('HDEL', prefix .. 'unique', key)
  end
end

Timers.on('u', function(key)
  if not Unique.holder(key) then redis.call('HDEL', prefix .. 'unique', key) end
end)
