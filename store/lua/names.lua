-- The names under which Redis knows the functions. Each is queue_FORMAT_NAME, so that the functions of two formats can
-- stand side by side on one server. Those that the manual gives to any client are also queue_NAME, in the library of
-- the latest format.

local Build = require('store/lua/build')

local Names = {}

local PUBLIC = { push = true, job = true, start = true, signal = true, run = true, version = true }

function Names.register(name, flags, callback)
  local function register(prefix)
    redis.register_function({ function_name = prefix .. name, flags = flags, callback = callback })
  end
  register('queue_' .. Build.format .. '_')
  if PUBLIC[name] then register('queue_') end
end

Names.register('version', { 'no-writes' }, function() return { Build.revision, Build.digest } end)

return Names
