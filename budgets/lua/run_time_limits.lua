-- The limits that an application has set: the hash `limits`, from an account's id to an entry as in
-- budgets/lua/limits.lua, which may also name a `plan`. `meta.limited` counts them, so that a store with none reads
-- nothing here.

local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Hashes = require('store/lua/hashes')
local Plans = require('budgets/lua/plans')

local RunTimeLimits = {}

local ACCOUNTS_A_PAGE = 500

-- The account's entry as JSON, if it has one.
function RunTimeLimits.text(id) return Call.meta.limited and Db.read('HGET', 'limits', id) end

function RunTimeLimits.get(id) return cjson.decode(RunTimeLimits.text(id) or '{}') end

-- `before` is the entry that it replaces. An empty one leaves nothing in the store.
function RunTimeLimits.put(id, before, entry)
  if entry.plan ~= before.plan then
    if before.plan then Plans.count_accounts(before.plan, -1) end
    if entry.plan then Plans.count_accounts(entry.plan, 1) end
  end
  local count = (Call.meta.limited or 0) + (next(entry) and 1 or 0) - (next(before) and 1 or 0)
  Call.meta.limited = count > 0 and count or nil
  if next(entry) then return Db.write('HSET', 'limits', id, cjson.encode(entry)) end
  Db.write('HDEL', 'limits', id)
end

-- Calls `visit(id, entry)` for some accounts, and returns the cursor for more or nothing at the end. The first cursor
-- is ''. An account may come twice.
function RunTimeLimits.scan(cursor, visit)
  local page, rest = Hashes.page('limits', cursor, ACCOUNTS_A_PAGE)
  for i = 1, #page, 2 do visit(page[i], cjson.decode(page[i + 1])) end
  return rest
end

return RunTimeLimits
