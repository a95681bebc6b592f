-- Small records in hashes, read once a call and written back at its end if they changed.
-- A schema is { key, fields, prepare, is_empty }. Only `fields` are stored, as MessagePack in that order, so a new
-- field goes last. A row's other keys last for the call; `prepare(row, id)` adds such keys. A row for which
-- `is_empty(row)` holds is deleted. With a `suffix` to its key, one schema serves many hashes.

local Db = require('store/lua/db')
local Phases = require('store/lua/phases')

local Rows = {}
local open_hashes = {}

Phases.begin.add(function()
  if next(open_hashes) then open_hashes = {} end
end)

local function open_hash(schema, suffix)
  local key = suffix and schema.key .. suffix or schema.key
  local hash = open_hashes[key]
  if not hash then
    hash = { key = key, schema = schema, rows = {}, stored = {} }
    open_hashes[key] = hash
  end
  return hash
end

local function fill(fields, ...)
  local row, values = {}, { ... }
  for i = 1, #fields do
    local value = values[i]
    -- Storing a nil would still grow the table.
    if value ~= nil then row[fields[i]] = value end
  end
  return row
end

local function load_row(hash, id, packed)
  local row = false
  if packed then
    row = fill(hash.schema.fields, cmsgpack.unpack(packed))
    if hash.schema.prepare then hash.schema.prepare(row, id) end
  end
  hash.rows[id], hash.stored[id] = row, packed
  return row
end

function Rows.get(schema, id, suffix)
  local hash = open_hashes[suffix and schema.key .. suffix or schema.key] or open_hash(schema, suffix)
  local row = hash.rows[id]
  if row == nil then row = load_row(hash, id, not hash.whole and Db.read('HGET', hash.key, id)) end
  return row or nil
end

-- Every row by id; false stands for a row that is gone.
function Rows.all(schema, suffix)
  local hash = open_hash(schema, suffix)
  if not hash.whole then
    local flat = Db.read('HGETALL', hash.key)
    for i = 1, #flat, 2 do
      if hash.rows[flat[i]] == nil then load_row(hash, flat[i], flat[i + 1]) end
    end
    hash.whole = true
  end
  return hash.rows
end

-- Only for an id that `get` has been asked for in this call.
function Rows.create(schema, id, row, suffix)
  if schema.prepare then schema.prepare(row, id) end
  open_hash(schema, suffix).rows[id] = row
  return row
end

function Rows.drop(schema, id, suffix) open_hash(schema, suffix).rows[id] = false end

local values = {} -- reused, as a table for each row would cost more than packing it

local function save(hash)
  local fields, is_empty, changed, gone = hash.schema.fields, hash.schema.is_empty, nil, nil
  for id, row in pairs(hash.rows) do
    if row and not (is_empty and is_empty(row)) then
      for i = 1, #fields do values[i] = row[fields[i]] end
      local packed = cmsgpack.pack(unpack(values, 1, #fields))
      if packed ~= hash.stored[id] then
        changed = changed or {}
        changed[#changed + 1] = id
        changed[#changed + 1] = packed
      end
    elseif hash.stored[id] then
      gone = gone or {}
      gone[#gone + 1] = id
    end
  end
  if changed then Db.write_all('HSET', hash.key, changed) end
  if gone then Db.write_all('HDEL', hash.key, gone) end
end

Phases.save.add(function()
  for _, hash in pairs(open_hashes) do save(hash) end
end)

return Rows
