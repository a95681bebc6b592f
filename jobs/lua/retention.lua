-- The records of succeeded, failed and cancelled jobs, kept for a time, up to a size, and while Redis has room.
-- The sorted set `ended` has their bundles (see jobs/lua/records.lua) by when they ended.
-- `meta.kept_bytes` is their size, and that of what features keep.

local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Functions = require('store/lua/functions')
local Headroom = require('jobs/lua/headroom')
local Hints = require('store/lua/hints')
local Index = require('store/lua/index')
local Job = require('jobs/lua/job')
local Maintenance = require('store/lua/maintenance')
local Phases = require('store/lua/phases')
local Policy = require('fleet/lua/policy')
local Records = require('jobs/lua/records')

local Retention = {}
local kept -- the records that this call has yet to write
local has_expired -- this call has deleted its share
local squeezed_to -- the size that queue_make_room allows

local INLINE_BYTES = Job.INLINE_BYTES
-- Before any policy is published.
local DEFAULT_KEEP_MS, DEFAULT_KEEP_BYTES = 3600000, 128 * 2 ^ 20
-- What Redis spends on a record's three keys and their table entries.
local RECORD_OVERHEAD = 360
local EXPIRED_A_CALL = 600
local MAX_BUNDLED, SHARED_DIGITS = 63, Records.SHARED_DIGITS
-- A bundle is deleted whole, so it may be only this much of what is kept.
local BUNDLE_SHARE = 1 / 256
local BYTES_A_SQUEEZE = 2 ^ 20

Phases.begin.add(function() kept, has_expired, squeezed_to = nil, false, nil end)

local asked_for = Policy.derive(function()
  local policies = Policy.in_force()
  local keep_ms, keep_bytes = policies[1] and 0 or DEFAULT_KEEP_MS, policies[1] and 0 or DEFAULT_KEEP_BYTES
  for _, policy in ipairs(policies) do
    keep_ms, keep_bytes = math.max(keep_ms, policy.keep_ms), math.max(keep_bytes, policy.keep_bytes)
  end
  return { ms = keep_ms, bytes = keep_bytes }
end)

-- For how long, and in how many bytes, records are kept: the most that any policy in force asks for.
function Retention.limits()
  local asked, room = asked_for(''), Call.meta.room_for_records
  if not room and not squeezed_to then return asked.ms, asked.bytes end
  return asked.ms, math.min(asked.bytes, squeezed_to or asked.bytes, room or asked.bytes)
end

function Retention.keeps()
  local keep_ms, keep_bytes = Retention.limits()
  return keep_ms > 0 and keep_bytes > 0
end

local function size_of(record_size, blob, result_size)
  return RECORD_OVERHEAD + record_size + (blob or 0) + (result_size > INLINE_BYTES and result_size or 0)
end

Retention.size_of = size_of

-- Ends the bundle that is being gathered.
local function close_bundle()
  local bundle = kept.digits[1] and kept.first .. table.concat(kept.digits) or kept.first
  local ended, index = kept.ended, kept[kept.state]
  ended[#ended + 1] = kept.at
  ended[#ended + 1] = bundle
  index[#index + 1] = '0'
  index[#index + 1] = Records.member(kept.route, bundle)
  if kept.digits[1] then kept.digits = {} end
end

-- `blob` is the size of a payload in `blobs`. Writes are gathered, as one command a job costs several times as much.
function Retention.keep(stamp, state, route, entry, result, ending, blob)
  kept = kept or { records = { nil, nil }, ended = { nil, nil }, succeeded = { nil, nil }, failed = {}, cancelled = {},
    digits = {}, at = string.format('%d', Call.now), first = false, route = false, state = false, room = 0,
    bundle_bytes = select(2, Retention.limits()) * BUNDLE_SHARE }
  local meta, records = Call.meta, kept.records
  local id, record = stamp .. route.tag, Records.text(state, route, entry, result, ending)
  records[#records + 1] = id
  records[#records + 1] = record
  local size = size_of(#record, blob, #result)
  if route == kept.route and state == kept.state and #kept.digits < MAX_BUNDLED and size <= kept.room
    and string.sub(stamp, 1, SHARED_DIGITS) == string.sub(kept.first, 1, SHARED_DIGITS) then
    kept.digits[#kept.digits + 1] = string.sub(stamp, SHARED_DIGITS + 1)
  else
    if kept.first then close_bundle() end
    kept.first, kept.route, kept.state, kept.room = id, route, state, kept.bundle_bytes
  end
  if #result > INLINE_BYTES then Job.put_blob(id .. 'r', result) end
  if state == 'cancelled' then meta.cancelled = meta.cancelled + 1 end
  meta.kept_bytes, kept.room = meta.kept_bytes + size, kept.room - size
end

-- Takes a record out of the counts, and deletes its blobs. Returns its state.
local function discount(id, record)
  local meta, state, result_size, after_stamp = Call.meta, string.match(record, '^(%l+)\t(%d+)[^\n]*\n[^\n]*\n%x+(.)')
  local blob = after_stamp == '{' and Records.parse(record).extras.blob or nil
  result_size = tonumber(result_size)
  meta.kept_bytes = meta.kept_bytes - size_of(#record, blob, result_size)
  if blob or result_size > INLINE_BYTES then Db.write('HDEL', 'blobs', id, id .. 'r') end
  if state == 'cancelled' then meta.cancelled = meta.cancelled - 1 end
  return state
end

-- Deletes the records of those bundles, but stops after the first `at_least` once no more than `down_to` bytes are
-- kept. Returns the bundles that it deleted, which the caller must take out of `ended`.
local function delete_bundles(bundles, at_least, down_to)
  local ids, ends = {}, {}
  for i = 1, #bundles do
    Records.add_ids(ids, bundles[i])
    ends[i] = #ids
    if #ids >= EXPIRED_A_CALL then break end
  end
  local records = ids[1] and Db.read('HMGET', 'jobs', unpack(ids))
  local gone, by_state = {}, { succeeded = {}, failed = {}, cancelled = {} }
  for i = 1, #ends do
    if i > at_least and Call.meta.kept_bytes <= down_to then break end
    local state
    for j = (ends[i - 1] or 0) + 1, ends[i] do state = discount(ids[j], records[j]) end
    gone[i] = bundles[i]
    table.insert(by_state[state], Records.member_by_text(records[ends[i]], bundles[i]))
  end
  for i = #ids, (ends[#gone] or 0) + 1, -1 do ids[i] = nil end
  Db.write_all('HDEL', 'jobs', ids)
  for state, list in pairs(by_state) do Db.write_all('ZREM', Records.index_of(state), list) end
  return gone
end

-- Takes the bundle that the job is in out of the indexes, and puts back those of its ids that stay.
local function thin_bundle(job, is_gone)
  local ids, rest, index = {}, {}, Records.index_of(job.state)
  Records.add_ids(ids, job.bundle)
  for _, id in ipairs(ids) do rest[#rest + 1] = not is_gone[id] and id or nil end
  Db.write('ZREM', 'ended', job.bundle)
  Index.remove(index, Records.member(job.route, job.bundle))
  if not rest[1] then return end
  Db.write('ZADD', 'ended', string.format('%d', job.ended_at), Records.bundle_of(rest))
  Index.add(index, Records.member(job.route, Records.bundle_of(rest)))
end

-- For jobs that Scan.page has found.
function Retention.delete(jobs)
  local ids, is_gone = {}, {}
  for i, job in ipairs(jobs) do ids[i], is_gone[job.id] = job.id, true end
  for i, record in ipairs(ids[1] and Db.read('HMGET', 'jobs', unpack(ids)) or {}) do discount(ids[i], record) end
  Db.write_all('HDEL', 'jobs', ids)
  for i, job in ipairs(jobs) do
    if i == 1 or job.bundle ~= jobs[i - 1].bundle then thin_bundle(job, is_gone) end
  end
end

-- Rounded up to a second, so that a steady flow of jobs is expired in batches.
local function expiry_of(ended_at)
  return math.min(Call.NEVER, math.ceil((ended_at + Retention.limits()) / 1000) * 1000)
end

-- Deletes some of the records that are too old or too much, oldest first. Returns when to come again.
local function expire()
  local meta, keep_ms, keep_bytes = Call.meta, Retention.limits()
  if meta.kept_bytes == 0 then return Call.NEVER end
  if has_expired then return Call.now end
  local bundles = Index.due('ended', Call.now - keep_ms, EXPIRED_A_CALL)
  -- A little more goes than must, so that a full store need not do this in every call.
  local too_old, down_to = #bundles, meta.kept_bytes > keep_bytes and keep_bytes - keep_bytes / 4096 or Call.NEVER
  local wanted = math.min(EXPIRED_A_CALL, math.ceil((meta.kept_bytes - down_to) / RECORD_OVERHEAD))
  if wanted > too_old then bundles = Db.read('ZRANGE', 'ended', 0, wanted - 1) end
  local gone = delete_bundles(bundles, too_old, down_to)
  local earliest, excess = Index.earliest('ended', #gone), meta.kept_bytes - keep_bytes
  Db.write_all('ZREM', 'ended', gone)
  has_expired = #gone > 0
  -- With no record of a job left, the excess is what this call has yet to write, or what a feature keeps and expires.
  local is_over_size = excess > 0 and (kept or earliest < Call.NEVER)
  return (is_over_size or earliest + keep_ms <= Call.now) and Call.now or expiry_of(earliest)
end

Maintenance.add(expire)

Phases.retain.add(function()
  local meta = Call.meta
  Headroom.measure()
  if meta.kept_bytes == 0 then return end
  local _, keep_bytes = Retention.limits()
  if meta.kept_bytes > keep_bytes then Hints.due(expire()) end
  if not kept then return end
  close_bundle()
  Db.write_all('HSET', 'jobs', kept.records)
  Db.write_all('ZADD', 'ended', kept.ended)
  Db.write_all('ZADD', 'records:succeeded', kept.succeeded)
  Db.write_all('ZADD', 'records:failed', kept.failed)
  Db.write_all('ZADD', 'records:cancelled', kept.cancelled)
  Hints.due(expiry_of(Call.now))
end)

-- queue_make_room
-- For a command that a full Redis has refused: deletes some of the oldest records. Returns 0 once none can go, else 1.
Functions.register('make_room', 'updates', function()
  local before = Call.meta.kept_bytes
  squeezed_to = math.max(0, before - BYTES_A_SQUEEZE)
  Hints.due(Call.now)
  Maintenance.run()
  return (Call.meta.kept_bytes < before or Maintenance.is_due()) and 1 or 0
end)

return Retention
