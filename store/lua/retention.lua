-- Succeeded and cancelled jobs, kept for a time and up to a size. The sorted set `ended` has them by when they ended.

local Retention = {}
local kept -- what this call has yet to write

local DEFAULT_KEEP_MS, DEFAULT_KEEP_BYTES = 3600000, 128 * 1024 * 1024
-- What Redis spends on a record's three keys and their table entries.
local RECORD_OVERHEAD = 360
local EXPIRED_A_CALL = 600

Call.on_begin(function() kept = nil end)

function Retention.limits()
  local keep_ms, keep_bytes = Policy.retention()
  return keep_ms or DEFAULT_KEEP_MS, keep_bytes or DEFAULT_KEEP_BYTES
end

function Retention.keeps()
  local keep_ms, keep_bytes = Retention.limits()
  return keep_ms > 0 and keep_bytes > 0
end

local function size_of(record_size, blob, result_size)
  return RECORD_OVERHEAD + record_size + (blob or 0) + (result_size > INLINE_BYTES and result_size or 0)
end

-- `blob` is the size of a payload in `blobs`. Writes are gathered, as one command a job costs several times as much.
function Retention.keep(id, job_state, route, entry, result, blob)
  kept = kept or { records = {}, ended = {}, succeeded = {}, cancelled = {}, at = string.format('%d', now) }
  local record, index = Records.text(job_state, route, entry, result), kept[job_state]
  local last = #kept.records
  kept.records[last + 1], kept.records[last + 2], kept.ended[last + 1], kept.ended[last + 2] = id, record, kept.at, id
  index[#index + 1] = '0'
  index[#index + 1] = id
  if #result > INLINE_BYTES then redis.call('HSET', prefix .. 'blobs', id .. 'r', result) end
  if job_state == 'cancelled' then state.cancelled = state.cancelled + 1 end
  state.kept_bytes = state.kept_bytes + size_of(#record, blob, #result)
end

function Retention.delete(jobs)
  local ids, by_state = {}, { succeeded = {}, cancelled = {} }
  for i, job in ipairs(jobs) do
    ids[i] = job.id
    table.insert(by_state[job.state], job.id)
    state.kept_bytes = state.kept_bytes - size_of(job.record_size, job.extras.blob, job.result_size)
    if job.extras.blob or job.result_size > INLINE_BYTES then
      redis.call('HDEL', prefix .. 'blobs', job.id, job.id .. 'r')
    end
  end
  state.cancelled = state.cancelled - #by_state.cancelled
  Call.each('HDEL', prefix .. 'jobs', ids)
  Call.each('ZREM', prefix .. 'ended', ids)
  for job_state, list in pairs(by_state) do Call.each('ZREM', prefix .. 'index:' .. job_state, list) end
end

-- Rounded up to a second, so that a steady flow of jobs is expired in batches.
local function expiry_of(ended_at) return math.min(NEVER, math.ceil((ended_at + Retention.limits()) / 1000) * 1000) end

-- Deletes some of what is too old or too much, and returns when to come again.
function Retention.expire()
  local keep_ms, keep_bytes = Retention.limits()
  if state.kept_bytes == 0 then return NEVER end
  local key = prefix .. 'ended'
  local expired = redis.call('ZRANGEBYSCORE', key, '-inf', now - keep_ms, 'LIMIT', 0, EXPIRED_A_CALL)
  Retention.delete(Records.get_all(expired))
  local excess = state.kept_bytes - keep_bytes
  if excess > 0 then
    local oldest = {}
    local most = math.min(EXPIRED_A_CALL, math.ceil(excess / RECORD_OVERHEAD))
    for i, job in ipairs(Records.get_all(redis.call('ZRANGE', key, 0, most - 1))) do
      if excess <= 0 then break end
      oldest[i], excess = job, excess - size_of(job.record_size, job.extras.blob, job.result_size)
    end
    Retention.delete(oldest)
  end
  local earliest = Index.earliest('ended')
  return (state.kept_bytes > keep_bytes or earliest + keep_ms <= now) and now or expiry_of(earliest)
end

Call.on_commit(function()
  if not kept then return end
  Call.each('HSET', prefix .. 'jobs', kept.records)
  Call.each('ZADD', prefix .. 'ended', kept.ended)
  Call.each('ZADD', prefix .. 'index:succeeded', kept.succeeded)
  Call.each('ZADD', prefix .. 'index:cancelled', kept.cancelled)
  local _, keep_bytes = Retention.limits()
  Call.due(state.kept_bytes > keep_bytes and Retention.expire() or expiry_of(now))
end)
