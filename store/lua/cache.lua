-- What stays decoded from one call to the next. Every change is also written to Redis in its own call, so a cache can
-- be dropped between any two calls. It is trusted only while Redis holds the very `meta` that it last wrote or read.
-- That has an epoch and a count of calls, since after a restore or a failover a bare count could come again.

local Hook = require('store/lua/hook')

local Cache = {
  -- Another cache has become the current one, as after any error. Modules fetch their tables from it, and forget what
  -- they had gathered for a commit.
  opened = Hook.new(),
}

-- Redis's maxmemory does not count what Lua holds. An item takes under 1 KiB, and a tenant has three.
local MAX_ITEMS = 40000
-- A namespace's cache weighs this much by itself.
local ITEMS_A_CACHE = 32

local current, others, items, made = { tables = {} }, {}, 0, 0

-- Returns the cached `meta` that was packed as this text, if there is one.
function Cache.open(prefix, packed)
  if items > MAX_ITEMS then current, others, items = { tables = {} }, {}, 0 end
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

function Cache.count_item() items = items + 1 end

-- Returns `compute` with a memory, so its result must depend on nothing but the key.
function Cache.memo(compute)
  local known
  Cache.opened.add(function() known = Cache.table(compute) end)
  return function(key, hint)
    local value = known[key]
    if not value then
      value, items = compute(key, hint), items + 1
      known[key] = value
    end
    return value
  end
end

return Cache
