-- Every command on the namespace's keys, so that a call takes effect whole or not at all. Redis cannot roll back, so
-- writes wait until the call ends, and are made only once each is known to be allowed and to fit its key's type.
-- A key that is read while writes to it wait has those made early, with a note of how to undo them. That costs extra
-- commands, so a hot path reads a key before it writes to it.
-- Keys are given without the namespace's prefix.

local Call = require('store/lua/call')

local Db = {}

local waiting -- by key: command, arguments, command, arguments...
local written_keys
local checked -- keys that have been read, which has proved their type
local undo -- { command, key, arguments }, oldest first
local messages -- channel, text, channel, text...

-- What Lua's stack can take at once; even, so that pairs stay together.
local ARGUMENTS_A_COMMAND = 2000

-- For each command that writes, a read that fails if the key has another type; false if any type will do.
local TYPE_TESTS = {
  HSET = 'HLEN', HDEL = 'HLEN', ZADD = 'ZCARD', ZREM = 'ZCARD', ZREMRANGEBYRANK = 'ZCARD', SETRANGE = 'STRLEN',
  RPUSH = false, LPOP = false, -- the caller reads a list before it writes to it, as the ACL in the manual has no LLEN
  SET = false, UNLINK = false,
}

function Db.begin()
  waiting, written_keys, checked = {}, {}, {}
  if not undo or undo[1] or messages[1] then undo, messages = {}, {} end
end

local function send_list(command, key, list)
  if #list <= ARGUMENTS_A_COMMAND then return redis.call(command, key, unpack(list)) end
  for first = 1, #list, ARGUMENTS_A_COMMAND do
    redis.call(command, key, unpack(list, first, math.min(#list, first + ARGUMENTS_A_COMMAND - 1)))
  end
end

-- Redis 8 answers a question about permission only if it has a number of arguments that the command takes.
local NEEDS_THREE_ARGUMENTS = { HSET = true, ZADD = true, ZREMRANGEBYRANK = true, SETRANGE = true }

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
    waiting[aside] = { 'UNLINK', {} }
  end
  note_undo('UNLINK', key, {})
end

-- Each notes how to undo its command, before the command is sent.
local NOTE_UNDO = { SET = note_key, UNLINK = note_key }

function NOTE_UNDO.HSET(key, arguments) note_fields(key, arguments, 2) end

function NOTE_UNDO.HDEL(key, arguments) note_fields(key, arguments, 1) end

function NOTE_UNDO.ZADD(key, arguments) note_members(key, arguments, 2) end

function NOTE_UNDO.ZREM(key, arguments) note_members(key, arguments, 1) end

function NOTE_UNDO.ZREMRANGEBYRANK(key, range)
  local members, restored = redis.call('ZRANGE', key, range[1], range[2], 'WITHSCORES'), nil
  for i = 1, #members, 2 do restored = append_pair(restored, members[i + 1], members[i]) end
  note_undo('ZADD', key, restored)
end

local function write_early(key)
  local writes = waiting[key]
  waiting[key] = nil
  for i = 1, writes and #writes or 0, 2 do
    local command, arguments = writes[i], writes[i + 1]
    local note = assert(NOTE_UNDO[command], 'this write cannot be undone, so its key cannot be read in the same call')
    note(key, arguments)
    send_list(command, key, arguments)
  end
end

function Db.read(command, name, ...)
  local key = Call.prefix .. name
  if waiting[key] then write_early(key) end
  checked[key] = true
  local reply = redis.pcall(command, key, ...)
  -- Level 2 names the line of the module that asked.
  if type(reply) == 'table' and reply.err then error(reply.err .. ', for ' .. command .. ' ' .. key, 2) end
  return reply
end

local function add_write(command, name, arguments)
  local key = Call.prefix .. name
  local writes = waiting[key]
  if writes then
    writes[#writes + 1] = command
    writes[#writes + 1] = arguments
  else
    waiting[key], written_keys[#written_keys + 1] = { command, arguments }, key
  end
end

-- Writes of these commands to one key can be sent as one.
local TAKES_MANY = { HSET = true, HDEL = true, ZADD = true, ZREM = true }

-- `command` is one of TYPE_TESTS, without options.
function Db.write(command, name, first, second, ...)
  local writes = TAKES_MANY[command] and waiting[Call.prefix .. name]
  local last = writes and writes[#writes - 1] == command and writes[#writes]
  if last and last.is_own and not ... then return append_pair(last, first, second) end
  add_write(command, name, { is_own = true, first, second, ... })
end

-- The same for a list of any length, which must not change afterwards. An empty list writes nothing.
function Db.write_all(command, name, list)
  if list[1] then add_write(command, name, list) end
end

function Db.rename(from, to)
  from, to = Call.prefix .. from, Call.prefix .. to
  write_early(from)
  write_early(to)
  note_key(to)
  rename_now(from, to)
end

function Db.publish(channel, text) messages = append_pair(messages, Call.prefix .. channel, text) end

-- Fails unless every waiting write will succeed.
local function test_writes()
  -- One question covers all the keys, after which each command needs only one more.
  local may_write_all, allowed = redis.acl_check_cmd('UNLINK', unpack(written_keys)), {}
  for key, writes in pairs(waiting) do
    local test = not checked[key] and TYPE_TESTS[writes[1]]
    local fault = test and redis.pcall(test, key)
    if type(fault) == 'table' then error(fault.err .. ', for ' .. writes[1] .. ' ' .. key, 0) end
    for i = 1, #writes, 2 do
      if not allowed[writes[i]] then require_permission(writes[i], key) end
      allowed[writes[i]] = may_write_all
    end
  end
  for i = 1, #messages, 2 do require_permission('PUBLISH', messages[i]) end
end

function Db.commit()
  test_writes()
  for key, writes in pairs(waiting) do
    for i = 1, #writes, 2 do send_list(writes[i], key, writes[i + 1]) end
  end
  for i = 1, #messages, 2 do redis.call('PUBLISH', messages[i], messages[i + 1]) end
  -- Payloads and results must not stay in Lua's memory until the next call.
  waiting = nil
  if undo[1] then undo = {} end
end

function Db.roll_back()
  for i = #undo, 1, -1 do send_list(unpack(undo[i])) end
end

return Db
