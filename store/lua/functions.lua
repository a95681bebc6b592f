-- Registers the library's functions, and takes each call from its arguments through its phases to its reply.
-- While the library loads, Redis gives it nothing but `redis.register_function`. So every module uses the standard
-- library only inside its functions.

local Build = require('store/lua/build')
local Call = require('store/lua/call')
local Clock = require('store/lua/clock')
local Db = require('store/lua/db')
local Names = require('store/lua/names')
local Phases = require('store/lua/phases')

local Functions = {}

-- A function that adds work is refused by a full Redis. One that updates is not, or the backlog could never drain.
local FLAGS = { adds = {}, updates = { 'allow-oom' }, reads = { 'no-writes' } }

-- The last `meta` that was written, packed and not. The next call usually finds the same, and need not unpack it.
local last_packed, last_meta

local function unpack_meta(packed)
  local meta = packed == last_packed and last_meta or packed and cmsgpack.unpack(packed)
  last_packed = nil -- this call will change the table, and may never write it
  return meta or {
    stamp = 0, turn = 0, due = Call.NEVER, kept_bytes = 0, awaited = 0,
    waiting = 0, delayed = 0, running = 0, succeeded = 0, dead = 0, cancelled = 0,
  }
end

local function begin(keys)
  if #keys ~= 1 or #keys[1] > Build.max_name_bytes + 2 or not string.find(keys[1], '^{[^{}%c]+}$') then
    Call.refuse('INPUT', 'give one key, the namespace in braces, such as {queue}')
  end
  Call.prefix = keys[1] .. ':'
  -- On a Cluster node that is importing the slot, and so has only some of its keys, a command on two keys fails.
  if type(redis.pcall('EXISTS', keys[1], Call.prefix .. 'meta')) == 'table' then
    redis.call('EXISTS', keys[1]) -- fails too, if the cause is another
    error({ refusal = "TRYAGAIN the namespace's slot is being migrated" })
  end
  local stored = Db.read('HMGET', 'meta', 'format', 'state', 'fleet')
  local format = stored[1]
  if format and format ~= Build.format then
    Call.refuse('FORMAT', 'the data is in format %s, but this release reads format %s; upgrade queue', format,
      Build.format)
  end
  Call.steps, Call.meta = 0, unpack_meta(stored[2])
  Clock.begin()
  Phases.begin.run(stored[3])
end

local function commit()
  Phases.commit()
  local packed = cmsgpack.pack(Call.meta)
  Db.write('HSET', 'meta', 'format', Build.format, 'state', packed)
  Db.commit()
  last_packed, last_meta = packed, Call.meta
end

local function run(kind, body, keys, arguments)
  begin(keys)
  Call.kind = kind
  local ok, reply = pcall(body, arguments)
  if not ok then
    if type(reply) ~= 'table' or not reply.refusal then error(reply, 0) end
    reply = redis.error_reply(reply.refusal)
  end
  if kind ~= 'reads' then commit() end
  return reply
end

-- Lua names a line of the linked library. The error's code stays first, where clients look for it.
local function describe(fault)
  local text = type(fault) == 'table' and (fault.refusal or fault.err) or fault
  local line, cause = string.match(text, '^[@%w_]+:(%d+): (.*)')
  for i = line and #SOURCE_MAP or 0, 1, -1 do
    local module = SOURCE_MAP[i]
    if module.offset < tonumber(line) then
      text = string.format('%s (%s:%d)', cause, module.path, line - module.offset)
      break
    end
  end
  return (string.find(text, '^%u[%u_]+ ') and '' or 'ERR ') .. string.gsub(text, '%c', ' ')
end

-- Registers queue_FORMAT_NAME. `kind` is a key of FLAGS, and `body` gets the list of arguments.
function Functions.register(name, kind, body)
  Names.register(name, FLAGS[kind], function(keys, arguments)
    Db.begin()
    local ok, reply = pcall(run, kind, body, keys, arguments)
    if ok then return reply end
    Db.roll_back()
    return redis.error_reply(describe(reply))
  end)
end

return Functions
