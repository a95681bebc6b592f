-- What stays decoded from one call to the next. Every change is also written to Redis in its own call, so a cache can
-- be dropped between any two calls. It is trusted only while Redis holds the very `meta` that it last wrote or read.
-- That has an epoch and a count of calls, since after a restore or a failover a bare count could come again.

local Call = require('store/lua/call')
local Hook = require('store/lua/hook')

local Cache = {
  -- Another cache has become the current one, as after any error. Modules fetch their tables from it, and forget what
  -- they had gathered for a commit.
  opened = Hook.new(),
}

-- Redis's maxmemory does not count what Lua holds. A tenant has three items.
local MIN_ITEMS, MAX_ITEMS, ITEM_BYTES = 4000, 40000, 1024
-- Of maxmemory. With its garbage, a cache can take twice as much.
local MAX_SHARE = 1 / 16
-- A namespace's cache weighs this much by itself.
local ITEMS_A_CACHE = 32

local current, others, items, made, max_items = { tables = {} }, {}, 0, 0, MAX_ITEMS

-- A Redis with little memory gets a small cache. 0 stands for no limit.
function Cache.fit_into(maxmemory)
  max_items = maxmemory == 0 and MAX_ITEMS
    or math.max(MIN_ITEMS, math.min(MAX_ITEMS, maxmemory * MAX_SHARE / ITEM_BYTES))
end

-- Returns the cached `meta` that was packed as this text, if there is one.
function Cache.open(prefix, packed)
  if items > max_items then current, others, items = { tables = {} }, {}, 0 end
  if current.packed ~= packed then
    if current.packed then others[current.packed] = current end
    current, others[packed] = others[packed] or { tables = {} }, nil
    if current.prefix == prefix then Cache.opened.run() end
  end
  -- Until Cache.keep, the call may fail and leave the cache ahead of Redis.
  current.packed = nil
  return current.prefix == prefix and current.meta or nil
end

-- Starts an empty cache, for when Cache.open has found none.
function Cache.start(prefix, meta, microseconds)
  made, items = made + 1, items + ITEMS_A_CACHE
  meta.epoch = string.format('%x.%x', microseconds, made)
  current = { prefix = prefix, meta = meta, tables = {} }
  Cache.opened.run()
end

-- The call has succeeded, and Redis holds `meta` as this text.
function Cache.keep(packed) current.packed = not current.is_stale and packed or nil end

-- Has the next call start afresh.
function Cache.discard() current.is_stale = true end

-- The current cache's table for that key, which is empty at first.
function Cache.table(key)
  local found = current.tables[key] or {}
  current.tables[key] = found
  return found
end

-- An item costs more than the time to make it, as Lua collects garbage in proportion to what a call allocates.
function Cache.count_item() items, Call.steps = items + 1, Call.steps + 1 end

-- Returns `compute` with a memory, so its result must depend on nothing but the key.
function Cache.memo(compute)
  local known
  Cache.opened.add(function() known = Cache.table(compute) end)
  return function(key, hint)
    local value = known[key]
    if not value then
      value = compute(key, hint)
      known[key] = value
      Cache.count_item()
    end
    return value
  end
end

return Cache
