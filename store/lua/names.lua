-- The names under which Redis knows the functions. Each is queue_FORMAT_NAME, so that the libraries of two formats can
-- stand side by side on one server. Those that the manual gives to any client are also queue_NAME, in the library of
-- the latest format.

local Build = require('store/lua/build')

local Names = {}

local PUBLIC = {
  push = true, job = true, start = true, signal = true, run = true, version = true,
  limit = true, schedule_set = true, schedule_remove = true,
}

function Names.is_public(name) return PUBLIC[name] end

-- Registers queue_NAME, unless a later format has the public functions.
function Names.register_public(name, flags, callback)
  if Build.is_side_library then return end
  redis.register_function({ function_name = 'queue_' .. name, flags = flags, callback = callback })
end

function Names.register(name, flags, callback)
  local full_name = 'queue_' .. Build.format .. '_' .. name
  redis.register_function({ function_name = full_name, flags = flags, callback = callback })
  if PUBLIC[name] then Names.register_public(name, flags, callback) end
end

Names.register('version', { 'no-writes' }, function() return { Build.revision, Build.digest, Build.format } end)

return Names
