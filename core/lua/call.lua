-- One call of a function: its namespace, its clock, the store's counters, and how it refuses.
-- All .lua files are joined into one library and share their top-level locals. Nothing but `redis.register_function`
-- exists while it loads, so the standard library is used only inside functions.

local Call = {}
local prefix -- "{namespace}:", the start of every key
local now -- Redis's clock in milliseconds
local state -- the field `state` of the hash `meta`

local NEVER = 2 ^ 52
-- A step is roughly 15 microseconds of work. Whatever can grow stops here and carries on in the next call.
local STEPS_A_CALL = 250

local on_begin, on_commit = {}, {}
local microseconds, stored_state, steps, hints

function Call.on_begin(action) on_begin[#on_begin + 1] = action end

-- Later files build on earlier ones, so these run last to first.
function Call.on_commit(action) on_commit[#on_commit + 1] = action end

function Call.refuse(code, text, ...)
  error({ refusal = 'QUEUE_' .. code .. ' ' .. string.format(text, ...) })
end

function Call.spend(count) steps = steps + count end

function Call.spent() return steps >= STEPS_A_CALL end

-- Tells supervisors something when the call ends. `text` replaces an earlier hint of that kind.
function Call.hint(kind, text) hints[kind] = text and kind .. ' ' .. text or kind end

-- Asks for the chores to be run at that time.
function Call.due(at)
  if at < state.due then
    state.due = at
    Call.hint('due', string.format('%d', math.max(0, at - now)))
  end
end

-- Reserves `count` stamps and returns the first. They follow the clock, so a store that loses data repeats none.
function Call.stamps(count)
  local first = math.max(state.stamp + 1, microseconds)
  state.stamp = first + count - 1
  return first
end

-- The next number in the one sequence that orders turns and reservations.
function Call.next_turn()
  state.turn = state.turn + 1
  return state.turn
end

-- Runs a command with a list of arguments, in pieces that fit Lua's stack.
function Call.each(command, key, list)
  for first = 1, #list, 2000 do
    redis.call(command, key, unpack(list, first, math.min(#list, first + 1999)))
  end
end

local function begin(keys)
  if #keys ~= 1 or #keys[1] > 258 or not string.find(keys[1], '^{[^{}%c]+}$') then
    Call.refuse('INPUT', 'give one key, the namespace in braces, such as {queue}')
  end
  prefix = keys[1] .. ':'
  -- On a Cluster node that is importing the slot, and so has only some of its keys, a command on two keys fails.
  if type(redis.pcall('EXISTS', keys[1], prefix .. 'meta')) == 'table' then
    error({ refusal = "TRYAGAIN the namespace's slot is being migrated" })
  end
  local meta = redis.call('HMGET', prefix .. 'meta', 'format', 'state', 'fleet')
  if meta[1] and meta[1] ~= FORMAT then
    Call.refuse('FORMAT', 'the data is in format %s, but this release reads format %s; upgrade queue', meta[1], FORMAT)
  end
  local time = redis.call('TIME')
  microseconds = time[1] * 1e6 + time[2]
  now = math.floor(microseconds / 1000)
  stored_state = meta[2]
  state = stored_state and cmsgpack.unpack(stored_state) or {
    stamp = 0, turn = 0, due = NEVER, kept_bytes = 0, awaited = 0,
    waiting = 0, delayed = 0, running = 0, succeeded = 0, dead = 0, cancelled = 0,
  }
  steps, hints = 0, {}
  for i = 1, #on_begin do on_begin[i](meta[3]) end
end

local function commit()
  for i = #on_commit, 1, -1 do on_commit[i]() end
  local packed = cmsgpack.pack(state)
  if packed ~= stored_state then redis.call('HSET', prefix .. 'meta', 'format', FORMAT, 'state', packed) end
  for _, text in pairs(hints) do redis.call('PUBLISH', prefix .. 'hints', text) end
end

-- A function that drains must work on a full Redis; one that adds must not.
local FLAGS = { adds = {}, drains = { 'allow-oom' }, reads = { 'no-writes' } }

-- Registers queue_NAME. `kind` is a key of FLAGS. A body checks before it writes, since Redis cannot roll back.
function Call.register(name, kind, body)
  redis.register_function({
    function_name = 'queue_' .. name,
    flags = FLAGS[kind],
    callback = function(keys, arguments)
      local begun = false
      local ok, reply = pcall(function()
        begin(keys)
        begun = true
        return body(arguments)
      end)
      local refusal = not ok and type(reply) == 'table' and reply.refusal
      if not ok and not refusal then error(reply, 0) end
      if begun and kind ~= 'reads' then commit() end
      return refusal and redis.error_reply(refusal) or reply
    end,
  })
end

-- Remembers what `compute` gives for a key from call to call, so it must depend on nothing else.
function Call.memo(compute)
  local known, count = {}, 0
  return function(key)
    local value = known[key]
    if not value then
      if count >= 1024 then known, count = {}, 0 end
      value, count = compute(key), count + 1
      known[key] = value
    end
    return value
  end
end

redis.register_function({
  function_name = 'queue_version',
  flags = { 'no-writes' },
  callback = function() return { REVISION, DIGEST } end,
})
