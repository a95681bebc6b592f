-- How many bytes of records Redis's memory has room for. A full Redis refuses a push before any of our code runs, so
-- records must give way ahead of that: they keep out of a reserve below `maxmemory`.
-- `meta.room_for_records` is the last reading, and `meta.room_due` when to take the next. `meta.max_memory` is the
-- `maxmemory` that it saw.

local Cache = require('store/lua/cache')
local Call = require('store/lua/call')

local Headroom = {}

-- The reserve is half of maxmemory, up to this. Redis holds a payload twice over while it takes it in.
local MAX_RESERVE = 64 * 2 ^ 20
-- A job that has just ended should be there to look up. So records may have this share of maxmemory even in the
-- reserve, until Redis is nearly full; a Redis that evicts keys with a TTL is always full, and refuses nothing.
local LEAST_SHARE, NEARLY_FULL = 1 / 50, 0.8
-- After that the last few stay, until a push needs their room.
local LAST_BYTES = 256 * 1024
-- A reading takes about as long as a push. It is taken in every call only while memory is nearly full.
local UNLIMITED_MS, SPACIOUS_MS = 1000, 50

local function figure(info, name) return tonumber(string.match(info, '\n' .. name .. ':(%d+)')) or 0 end

-- Nothing for a user who may not run INFO, or on a server that lacks it.
local function read_info()
  local exists, allowed = pcall(redis.acl_check_cmd, 'INFO')
  return exists and allowed and redis.call('INFO', 'memory', 'keyspace')
end

-- Brings `meta.room_for_records` up to date; nil stands for no limit.
function Headroom.measure()
  local meta = Call.meta
  if Call.now < (meta.room_due or 0) then return end
  local info = read_info() or ''
  local limit = figure(info, 'maxmemory')
  Cache.fit_into(limit)
  meta.max_memory = limit > 0 and limit or nil
  if limit == 0 then
    meta.room_for_records, meta.room_due = nil, Call.now + UNLIMITED_MS
    return
  end
  local used = figure(info, 'used_memory') - figure(info, 'mem_not_counted_for_evict')
  local spare = limit - math.min(limit / 2, MAX_RESERVE) - used
  local is_cache = string.find(info, 'maxmemory_policy:volatile') and string.find(info, 'expires=[1-9]')
  local least = (is_cache or used < limit * NEARLY_FULL) and limit * LEAST_SHARE
    or Call.kind ~= 'adds' and LAST_BYTES or 0
  meta.room_for_records = math.floor(math.max(meta.kept_bytes + spare, least))
  meta.room_due = spare > MAX_RESERVE and Call.now + SPACIOUS_MS or nil
end

return Headroom
