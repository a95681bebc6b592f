-- Orders to replace warm processes. A worker learns of them when it claims, so no later job meets an old process.
-- `meta.restarted_at` is the time of the latest, and `meta.all_restarted_at` of the latest for all handlers. The sorted
-- set `restarts` has the handlers that were named since then, by time.

local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Hints = require('store/lua/hints')
local Input = require('store/lua/input')
local Limits = require('budgets/lua/limits')
local Members = require('fleet/lua/members')
local Once = require('store/lua/once')
local Policy = require('fleet/lua/policy')

local Restarts = {}

-- Nil unless there has been one after `known`, the last `at` that the worker got. Else { at, all, handlers }.
function Restarts.since(known)
  local meta = Call.meta
  if not meta.restarted_at or meta.restarted_at <= known then return nil end
  if (meta.all_restarted_at or 0) > known then return { at = meta.restarted_at, all = true } end
  local handlers = Db.read('ZRANGE', 'restarts', string.format('(%d', known), '+inf', 'BYSCORE')
  return { at = meta.restarted_at, handlers = handlers }
end

local function require_warm(handler)
  local is_known = false
  for _, policy in ipairs(Policy.in_force()) do
    local definition = Limits.definition(policy.digest, handler)
    if definition and definition.warm then return end
    is_known = is_known or definition
  end
  Call.refuse('INPUT', is_known and 'handler %s is not warm: each of its jobs starts a new process anyway'
    or 'no pool has a handler %s', Input.quote(handler))
end

-- queue_restart CLIENT NUMBER [HANDLER]
-- Returns how many pools that concerns.
Once.register('restart', 'updates', function(arguments)
  local meta, handler, pools = Call.meta, arguments[3], 0
  if handler then require_warm(handler) end
  meta.restarted_at = math.max(Call.now, (meta.restarted_at or 0) + 1)
  if handler then
    Db.write('ZADD', 'restarts', string.format('%d', meta.restarted_at), handler)
  else
    meta.all_restarted_at = meta.restarted_at
    Db.write('UNLINK', 'restarts')
  end
  Hints.send('restart')
  for _, member in pairs(Members.all()) do
    if member and (not handler or Policy.has_handler(member.digest, handler)) then pools = pools + 1 end
  end
  return { tostring(pools) }
end)

return Restarts
