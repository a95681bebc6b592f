-- Which classes of a framework's jobs have lacked an argument of their group's template, for `queue doctor`.
-- The field `lacking` of the hash `intake` has a list of { handler, job_class, argument, jobs, at }, oldest first.

local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Functions = require('store/lua/functions')

local Lacking = {}

local REMEMBER_MS, MOST = 24 * 3600 * 1000, 50

local function recent()
  local packed, list = Db.read('HGET', 'intake', 'lacking'), {}
  for _, entry in ipairs(packed and cmsgpack.unpack(packed) or list) do
    list[#list + 1] = entry.at > Call.now - REMEMBER_MS and entry or nil
  end
  return list
end

local function take_same(list, like)
  for i, entry in ipairs(list) do
    if entry.handler == like.handler and entry.job_class == like.job_class and entry.argument == like.argument then
      return table.remove(list, i)
    end
  end
end

function Lacking.note(entries)
  if not entries[1] then return end
  local list = recent()
  for _, entry in ipairs(entries) do
    local earlier = take_same(list, entry)
    entry.jobs, entry.at = entry.jobs + (earlier and earlier.jobs or 0), Call.now
    list[#list + 1] = entry
    if #list > MOST then table.remove(list, 1) end
  end
  Db.write('HSET', 'intake', 'lacking', cmsgpack.pack(list))
end

-- queue_lacking_arguments
-- Returns JSON, a list of LackingArgument in frameworks/lacking.hpp.
Functions.register('lacking_arguments', 'reads', function()
  local list = recent()
  for _, entry in ipairs(list) do entry.at = nil end
  return cjson.encode(list)
end)

return Lacking
