-- Small records in hashes, read once a call and written back at its end if they changed.
-- A schema is { key, fields, revive }. Only `fields` are stored, as MessagePack in that order; a row's other keys last
-- for the call. `revive(row, id)` adds such keys.

local Rows = {}
local open_hashes

Call.on_begin(function() open_hashes = {} end)

local function open_hash(schema, suffix)
  local name = suffix and schema.key .. suffix or schema.key
  local hash = open_hashes[name]
  if not hash then
    hash = { key = prefix .. name, schema = schema, rows = {}, stored = {} }
    open_hashes[name] = hash
  end
  return hash
end

local function load_row(hash, id, packed)
  local row = false
  if packed then
    local values, fields = { cmsgpack.unpack(packed) }, hash.schema.fields
    row = {}
    for i = 1, #fields do row[fields[i]] = values[i] end
    if hash.schema.revive then hash.schema.revive(row, id) end
  end
  hash.rows[id], hash.stored[id] = row, packed
  return row
end

function Rows.get(schema, id, suffix)
  local hash = open_hash(schema, suffix)
  local row = hash.rows[id]
  if row == nil then row = load_row(hash, id, not hash.whole and redis.call('HGET', hash.key, id)) end
  return row or nil
end

-- Every row by id; false stands for one that is gone.
function Rows.all(schema, suffix)
  local hash = open_hash(schema, suffix)
  if not hash.whole then
    local flat = redis.call('HGETALL', hash.key)
    for i = 1, #flat, 2 do
      if hash.rows[flat[i]] == nil then load_row(hash, flat[i], flat[i + 1]) end
    end
    hash.whole = true
  end
  return hash.rows
end

-- The rows that this call has touched.
function Rows.loaded(schema) return open_hash(schema).rows end

-- Only for an id that `get` has just found missing.
function Rows.create(schema, id, row, suffix)
  if schema.revive then schema.revive(row, id) end
  open_hash(schema, suffix).rows[id] = row
  return row
end

function Rows.drop(schema, id, suffix) open_hash(schema, suffix).rows[id] = false end

Call.on_commit(function()
  for _, hash in pairs(open_hashes) do
    local fields, changed, gone = hash.schema.fields, {}, {}
    for id, row in pairs(hash.rows) do
      if row then
        local values = {}
        for i = 1, #fields do values[i] = row[fields[i]] end
        local packed = cmsgpack.pack(unpack(values, 1, #fields))
        if packed ~= hash.stored[id] then
          changed[#changed + 1] = id
          changed[#changed + 1] = packed
        end
      elseif hash.stored[id] then
        gone[#gone + 1] = id
      end
    end
    Call.each('HSET', hash.key, changed)
    Call.each('HDEL', hash.key, gone)
  end
end)
