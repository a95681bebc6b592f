-- Every command on the namespace's keys, so that a call takes effect whole or not at all. Redis cannot roll back, so
-- writes wait until the call ends, and are made only once each is known to be allowed and to fit its key's type.
-- A key that is read while writes to it wait has those made early, with a note of how to undo them. That costs extra
-- commands, so a hot path reads a key before it writes to it.
-- Keys are given without the namespace's prefix.

local Call = require('store/lua/call')

local Db = {}

-- The writes that wait, in order. The lists are reused, as making tables is much of a short call's time.
local commands, targets, lists, count = {}, {}, {}, 0
local gathering = {} -- by place: the lists that are this module's own, and may be added to
-- A target is { key, read_in, written_in, last_write }: the numbers of the last calls that have read the key, which
-- proves its type, and that have a write waiting for it; and that write's place.
local targets_by_prefix, target_count, known = {}, 0, nil
local call_number = 0
local undo -- { command, key, arguments }, oldest first
local messages -- channel, text, channel, text...

-- What Lua's stack can take at once; even, so that pairs stay together.
local ARGUMENTS_A_COMMAND = 2000
local MAX_TARGETS = 1024

-- For each command that writes, a read that fails if the key has another type; false if any type will do.
local TYPE_TESTS = {
  HSET = 'HLEN', HDEL = 'HLEN', ZADD = 'ZCARD', ZREM = 'ZCARD', SETRANGE = 'STRLEN',
  RPUSH = false, LPOP = false, -- the caller reads a list before it writes to it, as the ACL in the manual has no LLEN
  SET = false, UNLINK = false,
}

-- Payloads and results must not stay in Lua's memory until the next call.
local function forget_writes()
  for i = 1, count do lists[i], gathering[i] = false, false end
  count = 0
  if not undo or undo[1] or messages[1] then undo, messages = {}, {} end
end

function Db.begin()
  forget_writes()
  call_number, known = call_number + 1, nil
  if target_count > MAX_TARGETS then targets_by_prefix, target_count = {}, 0 end
end

local function new_target(name)
  known = known or targets_by_prefix[Call.prefix] or {}
  targets_by_prefix[Call.prefix] = known
  if not known[name] then
    known[name] = { key = Call.prefix .. name, read_in = 0, written_in = 0, last_write = 0 }
    target_count = target_count + 1
  end
  return known[name]
end

local function add_write(command, name, arguments)
  local target = known and known[name] or new_target(name)
  count = count + 1
  commands[count], targets[count], lists[count] = command, target, arguments
  target.written_in, target.last_write = call_number, count
end

local function send_list(command, key, list)
  if #list <= ARGUMENTS_A_COMMAND then return redis.call(command, key, unpack(list)) end
  for first = 1, #list, ARGUMENTS_A_COMMAND do
    redis.call(command, key, unpack(list, first, math.min(#list, first + ARGUMENTS_A_COMMAND - 1)))
  end
end

-- Redis 8 answers a question about permission only if it has a number of arguments that the command takes.
local NEEDS_THREE_ARGUMENTS = { HSET = true, ZADD = true, SETRANGE = true }

local function is_allowed(command, key, argument)
  if NEEDS_THREE_ARGUMENTS[command] then return redis.acl_check_cmd(command, key, '0', '0') end
  return redis.acl_check_cmd(command, key, argument or key)
end

local function require_permission(command, key, argument)
  if not is_allowed(command, key, argument) then
    error(string.format('NOPERM the user may not run %s on %s, so nothing was changed', command, key), 0)
  end
end

local function note_undo(command, key, arguments)
  if not arguments then return end
  require_permission(command, key)
  undo[#undo + 1] = { command, key, arguments }
end

local function append_pair(list, first, second)
  list = list or {}
  list[#list + 1] = first
  list[#list + 1] = second
  return list
end

local function note_fields(key, arguments, stride)
  local restored, added
  for i = 1, #arguments, stride do
    local value = redis.call('HGET', key, arguments[i])
    if value then
      restored = append_pair(restored, arguments[i], value)
    else
      added = append_pair(added, arguments[i])
    end
  end
  note_undo('HSET', key, restored)
  note_undo('HDEL', key, added)
end

local function note_members(key, arguments, stride)
  local restored, added
  for i = stride, #arguments, stride do
    local score = redis.call('ZSCORE', key, arguments[i])
    if score then
      restored = append_pair(restored, score, arguments[i])
    else
      added = append_pair(added, arguments[i])
    end
  end
  note_undo('ZADD', key, restored)
  note_undo('ZREM', key, added)
end

local function rename_now(from, to)
  require_permission('RENAME', from, to)
  redis.call('RENAME', from, to)
  undo[#undo + 1] = { 'RENAME', to, { from } }
end

-- A whole key may be too large to copy, so it is put aside under another name until the call ends.
local function note_key(key)
  if redis.call('EXISTS', key) == 1 then
    local aside = key .. '\tundo\t' .. #undo
    rename_now(key, aside)
    add_write('UNLINK', string.sub(aside, #Call.prefix + 1), {})
  end
  note_undo('UNLINK', key, {})
end

-- Each notes how to undo its command, before the command is sent.
local NOTE_UNDO = { SET = note_key, UNLINK = note_key }

function NOTE_UNDO.HSET(key, arguments) note_fields(key, arguments, 2) end

function NOTE_UNDO.HDEL(key, arguments) note_fields(key, arguments, 1) end

function NOTE_UNDO.ZADD(key, arguments) note_members(key, arguments, 2) end

function NOTE_UNDO.ZREM(key, arguments) note_members(key, arguments, 1) end

local function write_early(target)
  if target.written_in ~= call_number then return end
  target.written_in = 0
  for i = 1, target.last_write do
    local command = targets[i] == target and commands[i]
    if command then
      local note = assert(NOTE_UNDO[command], 'this write cannot be undone, so its key cannot be read in the same call')
      commands[i] = false
      note(target.key, lists[i])
      send_list(command, target.key, lists[i])
    end
  end
end

function Db.read(command, name, ...)
  local target = known and known[name] or new_target(name)
  if target.written_in == call_number then write_early(target) end
  target.read_in = call_number
  local key = target.key
  local reply = redis.pcall(command, key, ...)
  -- Level 2 names the line of the module that asked.
  if type(reply) == 'table' and reply.err then error(reply.err .. ', for ' .. command .. ' ' .. key, 2) end
  return reply
end

-- Writes of these commands to one key can be sent as one.
local TAKES_MANY = { HSET = true, HDEL = true, ZADD = true, ZREM = true }

-- `command` is one of TYPE_TESTS, without options.
function Db.write(command, name, first, second, ...)
  local target = known and known[name] or new_target(name)
  local last = target.written_in == call_number and target.last_write
  if last and commands[last] == command and gathering[last] == lists[last] and TAKES_MANY[command] and not ... then
    return append_pair(lists[last], first, second)
  end
  add_write(command, name, { first, second, ... })
  gathering[count] = lists[count]
end

-- The same for a list of any length, which must not change afterwards. An empty list writes nothing.
function Db.write_all(command, name, list)
  if list[1] then add_write(command, name, list) end
end

function Db.rename(from, to)
  from, to = new_target(from), new_target(to)
  write_early(from)
  write_early(to)
  note_key(to.key)
  rename_now(from.key, to.key)
end

function Db.publish(channel, text) messages = append_pair(messages, Call.prefix .. channel, text) end

local written_keys, allowed_in = {}, {} -- the second has, by command, the last call in which it was found allowed

-- Fails unless every waiting write will succeed.
local function test_writes()
  for i = 1, count do written_keys[i] = targets[i].key end
  -- One question covers all the keys, after which each command needs only one more.
  local may_write_all = count <= ARGUMENTS_A_COMMAND and redis.acl_check_cmd('UNLINK', unpack(written_keys, 1, count))
  for i = 1, count do
    local command, target = commands[i], targets[i]
    if command then
      local test = target.read_in ~= call_number and TYPE_TESTS[command]
      local fault = test and redis.pcall(test, target.key)
      if type(fault) == 'table' then error(fault.err .. ', for ' .. command .. ' ' .. target.key, 0) end
      target.read_in = call_number
      if allowed_in[command] ~= call_number then require_permission(command, target.key) end
      allowed_in[command] = may_write_all and call_number
    end
  end
  for i = 1, #messages, 2 do require_permission('PUBLISH', messages[i]) end
end

function Db.commit()
  test_writes()
  for i = 1, count do
    if commands[i] then send_list(commands[i], targets[i].key, lists[i]) end
  end
  for i = 1, #messages, 2 do redis.call('PUBLISH', messages[i], messages[i + 1]) end
  forget_writes()
end

function Db.roll_back()
  for i = #undo, 1, -1 do send_list(unpack(undo[i])) end
end

return Db
