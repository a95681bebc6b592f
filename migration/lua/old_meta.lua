-- The first write of the migration, made before the call has read anything: all that takes the same time in a store of
-- any size. Format 1 had its counters in the field `state` of the hash `meta`.

local Db = require('store/lua/db')
local Functions = require('store/lua/functions')

local OldMeta = {}

-- Format 2 has keys of the same names, with other contents.
local DERIVED_KEYS = { 'active', 'groups', 'parked', 'queues', 'reserved' }

local function convert_counters(migration)
  local meta, packed = Functions.new_meta(), Db.read('HGET', 'meta', 'state')
  for name, value in pairs(packed and cmsgpack.unpack(packed) or {}) do meta[name] = value end
  -- The other sweeps are over keys that are made anew.
  local sweeps = meta.sweeps or {}
  meta.sweeps = (sweeps.running or sweeps['index:waiting']) and { running = '', ['index:waiting'] = '' } or nil
  meta.migration = migration
  Db.write('HSET', 'rows', 'meta', cmsgpack.pack(meta))
  Db.write('HDEL', 'meta', 'state')
end

-- Where 0.1.0 has a handler's definition and then its limit, both as JSON, budgets/policy.cpp lists the figures.
local function convert_header(digest)
  local text, settings = Db.read('HGET', 'policy:' .. digest, 'header'), {}
  for i, terms in ipairs(cjson.decode(text).handler_terms) do
    local json, limit = string.match(terms, '^(.*})(%w+)$')
    local definition = cjson.decode(json)
    settings[i] = string.format('%s %d %d %s', cjson.encode(definition.group), definition.cost, definition.tokens,
      limit)
  end
  Db.write('HSET', 'policy:' .. digest, 'header',
    '{"handler_settings":' .. cjson.encode(settings) .. ',' .. string.sub(text, 2))
end

local function convert_fleet()
  local packed = Db.read('HGET', 'meta', 'fleet')
  if not packed then return end
  local fleet = cmsgpack.unpack(packed)
  for _, policy in ipairs(fleet.policies) do
    policy.pools, policy.crews = policy.crews, nil
    convert_header(policy.digest)
  end
  Db.write('HSET', 'meta', 'fleet', cmsgpack.pack(fleet))
end

-- `migration` becomes `meta.migration`.
function OldMeta.convert(migration)
  convert_counters(migration)
  convert_fleet()
  for _, key in ipairs(DERIVED_KEYS) do Db.write('UNLINK', key) end
  for _, supervisor in ipairs(Db.read('HKEYS', 'members')) do Db.write('UNLINK', 'workers:' .. supervisor) end
end

return OldMeta
