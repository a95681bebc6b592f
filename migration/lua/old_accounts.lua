-- The accounts of format 1: the hash `accounts`, whose rows start with the fields that `add` names. Each is added to
-- what format 2 has counted so far, and deleted. A queue's count of waiting jobs stands in for those that have yet to
-- be moved; migration/lua/old_lanes.lua takes each out of it, and counts it anew.

local Accounts = require('budgets/lua/accounts')
local Db = require('store/lua/db')
local Hashes = require('store/lua/hashes')

local OldAccounts = {}

local ACCOUNTS_A_CALL = 200

-- A bucket of format 1 lacks the last number of those in budgets/lua/window.lua.
local function widen(windows)
  for _, buckets in pairs(windows) do
    for i = #buckets + 1, 5, -4 do table.insert(buckets, i, 0) end
  end
  return windows
end

local function add(id, running, cost, waiting, delayed, _, paused_until, windows)
  local is_queue = string.sub(id, 1, 1) == 'q'
  if not (is_queue or running > 0 or paused_until or windows) then return end
  local account = Accounts.get(id)
  Accounts.charge(account, running, cost)
  -- The steady clock starts out as Redis's, which these went by.
  account.paused_until, account.windows = paused_until, windows and widen(windows)
  if is_queue then
    account.waiting, account.delayed = account.waiting + waiting, account.delayed + delayed
    Db.write('UNLINK', 'heads:' .. account.name)
  end
  Accounts.open_up(account)
end

local function move(id, packed)
  add(id, cmsgpack.unpack(packed))
  Db.write('HDEL', 'accounts', id)
end

-- Moves that one, unless it has been moved. A queue's must be before any job joins one of its lanes.
function OldAccounts.move(id)
  local packed = Db.read('HGET', 'accounts', id)
  if packed then move(id, packed) end
end

OldAccounts.moving = {
  name = 'accounts',
  size = function() return Db.read('HLEN', 'accounts') end,
  step = function(cursor)
    local page, rest = Hashes.page('accounts', cursor, ACCOUNTS_A_CALL)
    local found, count = {}, 0
    for i = 1, #page, 2 do found[page[i]] = page[i + 1] end
    for id, packed in pairs(found) do
      move(id, packed)
      count = count + 1
    end
    return count, rest
  end,
}

return OldAccounts
