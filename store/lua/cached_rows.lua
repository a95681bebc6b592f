-- The rows that every claim works on, in the hash `rows`. Unlike those of store/lua/rows.lua they stay in the cache,
-- may point to each other, and are written only if `change` has been called. A row that Redis lacks reads as a blank
-- one, so a row keeps its identity while it empties and fills again.
--
-- A schema has
--   letter          the start of its rows' fields in the hash
--   fields          what is stored, as MessagePack in this order; a new one goes last
--   blank(id)       makes a blank row, with `id`
--   loaded(row)     optional: adds what follows from the stored fields
--   is_blank(row)   whether the row can be deleted
--   tally(row)      optional: gets each changed row in the phase of that name

local Cache = require('store/lua/cache')
local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Phases = require('store/lua/phases')

local CachedRows = {}
local schemas, by_letter = {}, {}
local changed_by_place = {} -- each schema's changed rows. Most have none, and every call looks at all twice

local ROWS_A_READ = 1000
-- Most rows have a value only in their first so many fields.
local USUAL_FIELDS = 6
CachedRows.USUAL_FIELDS = USUAL_FIELDS

local function fill(row, fields, ...)
  local values = { ... }
  for i = 1, select('#', ...) do
    if values[i] ~= nil then row[fields[i]] = values[i] end
  end
end

local function admit(schema, id, packed)
  local row = schema.blank(id)
  schema.rows[id] = row
  Cache.count_item()
  if packed then
    row.stored, row.width = true, false
    fill(row, schema.fields, cmsgpack.unpack(packed))
    if schema.loaded then schema.loaded(row) end
  end
  return row
end

local values = {} -- reused, as a table for each row would cost more than packing it

local function packer_of(fields)
  local a, b, c, d, e, f = fields[1], fields[2], fields[3], fields[4], fields[5], fields[6]
  return function(row)
    local width = row.width or #fields
    if width == USUAL_FIELDS then return cmsgpack.pack(row[a], row[b], row[c], row[d], row[e], row[f]) end
    local last = 1
    for i = 1, width do
      local value = row[fields[i]]
      values[i] = value
      if value ~= nil then last = i end
    end
    if #fields > USUAL_FIELDS then row.width = last > USUAL_FIELDS and last or USUAL_FIELDS end
    return cmsgpack.pack(unpack(values, 1, last))
  end
end

-- Adds to the schema: get(id), get_all(ids), which reads them in one command, and change(row).
-- `change_usual(row)` is the same if only the USUAL_FIELDS have been set. A row's `width` is then the number of fields
-- that can have a value, which spares reading the rest.
function CachedRows.define(schema)
  local letter, place = schema.letter, #schemas + 1
  if by_letter[letter] then Call.refuse('STATE', 'two kinds of row have the letter %s', letter) end
  schemas[place], by_letter[letter], schema.pack = schema, schema, packer_of(schema.fields)
  local rows, changed

  Cache.opened.add(function()
    rows, changed = Cache.table(schema), {}
    schema.rows, schema.changed, changed_by_place[place] = rows, changed, changed
  end)

  function schema.get(id) return rows[id] or admit(schema, id, Db.read('HGET', 'rows', letter .. id)) end

  function schema.get_all(ids)
    local found, fields = {}, {}
    for i = 1, #ids do
      if not rows[ids[i]] then fields[#fields + 1] = letter .. ids[i] end
    end
    for first = 1, #fields, ROWS_A_READ do
      local texts = Db.read('HMGET', 'rows', unpack(fields, first, math.min(#fields, first + ROWS_A_READ - 1)))
      for i = 1, #texts do
        local id = string.sub(fields[first + i - 1], 2)
        if not rows[id] then admit(schema, id, texts[i]) end
      end
    end
    for i = 1, #ids do found[i] = rows[ids[i]] end
    return found
  end

  function schema.change_usual(row)
    if not row.changed then row.changed, changed[#changed + 1] = true, row end
  end

  function schema.change(row)
    row.width = false
    if not row.changed then row.changed, changed[#changed + 1] = true, row end
  end

  return schema
end

Phases.tally.add(function()
  local all = changed_by_place
  for i = 1, #all do
    if all[i][1] and schemas[i].tally then
      local changed, tally = all[i], schemas[i].tally
      for j = 1, #changed do tally(changed[j]) end
    end
  end
end)

-- Writes the changed rows, in one command with the field `meta`.
function CachedRows.save(packed_meta)
  -- The nils make room for the rows of a claim, as growing a table takes longer than packing them.
  local written = { 'meta', packed_meta, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil }
  local all, count, deleted = changed_by_place, 2, nil
  for i = 1, #all do
    if all[i][1] then
      local changed, schema = all[i], schemas[i]
      local is_blank, letter, pack = schema.is_blank, schema.letter, schema.pack
      for j = 1, #changed do
        local row = changed[j]
        changed[j], row.changed = nil, false
        if not is_blank(row) then
          written[count + 1], written[count + 2] = letter .. row.id, pack(row)
          count, row.stored = count + 2, true
        elseif row.stored then
          deleted = deleted or {}
          deleted[#deleted + 1], row.stored = letter .. row.id, false
        end
      end
    end
  end
  Db.write_all('HSET', 'rows', written)
  if deleted then Db.write_all('HDEL', 'rows', deleted) end
end

CachedRows.schemas = schemas

return CachedRows
