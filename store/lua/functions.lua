-- Registers the library's functions, and takes each call from its arguments through its phases to its reply.
-- While the library loads, Redis gives it nothing but `redis.register_function`. So every module uses the standard
-- library only inside its functions.

local Build = require('store/lua/build')
local Cache = require('store/lua/cache')
local CachedRows = require('store/lua/cached_rows')
local Call = require('store/lua/call')
local Clock = require('store/lua/clock')
local Db = require('store/lua/db')
local Hook = require('store/lua/hook')
local Names = require('store/lua/names')
local Phases = require('store/lua/phases')

local Functions = {
  -- Gets the data's format if it is not this library's, and the function's name and kind, before anything else is read.
  -- A migration that lets the call run returns a function, which gets the call's arguments just before its body does.
  earlier_format = Hook.new(),
}

-- A function that adds work is refused by a full Redis. One that updates is not, or the backlog could never drain.
local FLAGS = { adds = {}, updates = { 'allow-oom' }, reads = { 'no-writes' } }

function Functions.new_meta()
  return {
    calls = 0, stamp = 0, turn = 0, due = Call.NEVER, kept_bytes = 0, awaited = 0, active = 0, policy_changes = 0,
    waiting = 0, delayed = 0, running = 0, succeeded = 0, dead = 0, cancelled = 0,
  }
end

local prefixes = {} -- of the last key that was found well-formed

local function prefix_of(keys)
  if #keys == 1 and prefixes[keys[1]] then return prefixes[keys[1]] end
  if #keys ~= 1 or #keys[1] > Build.max_name_bytes + 2 or not string.find(keys[1], '^{[^{}%c]+}$') then
    Call.refuse('INPUT', 'give one key, the namespace in braces, such as {queue}')
  end
  prefixes = { [keys[1]] = keys[1] .. ':' }
  return prefixes[keys[1]]
end

-- On a Cluster node that is importing the slot, and so has only some of its keys, a command on two keys fails.
local function refuse_if_importing(key)
  if type(redis.pcall('EXISTS', key, Call.prefix .. 'meta')) == 'table' then
    redis.call('EXISTS', key) -- fails too, if the cause is another
    error({ refusal = "TRYAGAIN the namespace's slot is being migrated" })
  end
end

-- Returns `meta` as it is stored, and the data's format.
local function begin(keys, name, kind, arguments)
  Call.prefix, Call.steps = prefix_of(keys), 0
  local format = Db.read('HGET', 'meta', 'format')
  local prepare = format and format ~= Build.format and (Functions.earlier_format.first(format, name, kind)
    or Call.refuse('FORMAT', 'the data is in format %s, but this release reads format %s; upgrade queue', format,
      Build.format))
  local packed = Db.read('HGET', 'rows', 'meta')
  local cached = Cache.open(Call.prefix, packed)
  if not cached then refuse_if_importing(keys[1]) end
  Call.meta = cached or packed and cmsgpack.unpack(packed) or Functions.new_meta()
  Clock.begin()
  if not cached then Cache.start(Call.prefix, Call.meta, Clock.microseconds) end
  Phases.begin.run()
  if prepare then prepare(arguments) end
  return packed, format
end

local function commit(format)
  Phases.commit()
  Call.meta.calls = Call.meta.calls + 1
  local packed = cmsgpack.pack(Call.meta)
  CachedRows.save(packed)
  if not format then Db.write('HSET', 'meta', 'format', Build.format) end
  Db.commit()
  return packed
end

local function run(name, kind, body, keys, arguments)
  local packed, format = begin(keys, name, kind, arguments)
  Call.kind = kind
  local ok, reply = pcall(body, arguments)
  if not ok then
    if type(reply) ~= 'table' or not reply.refusal then error(reply, 0) end
    reply = redis.error_reply(reply.refusal)
  end
  Cache.keep(kind == 'reads' and packed or kind ~= 'reads' and commit(format))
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
    local ok, reply = pcall(run, name, kind, body, keys, arguments)
    if ok then return reply end
    Db.roll_back()
    return redis.error_reply(describe(reply))
  end)
end

return Functions
