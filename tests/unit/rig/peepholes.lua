-- Functions by which tests look into the store and break its calls. The rig appends this to the linked library.
-- luacheck: globals modules

local Accounts, Db, Functions = require('budgets/lua/accounts'), require('store/lua/db'), require('store/lua/functions')
local Cache, CachedRows = require('store/lua/cache'), require('store/lua/cached_rows')
local Lanes, Scan, Waiting = require('jobs/lua/lanes'), require('jobs/lua/scan'), require('jobs/lua/waiting')

local commands_until_failure = 0

redis.register_function('test_fail_after', function(_, arguments) commands_until_failure = tonumber(arguments[1]) end)

function modules.test_failure()
  commands_until_failure = commands_until_failure - 1
  return commands_until_failure == 0 and { err = 'a failure on purpose' }
end

Functions.register('test_jobs', 'reads', function()
  local listed = {}
  for _, name in ipairs({ 'waiting', 'delayed', 'running', 'succeeded', 'failed', 'dead', 'cancelled' }) do
    local filter = { state = name }
    repeat
      local jobs, cursor = Scan.page(filter)
      for _, job in ipairs(jobs) do listed[#listed + 1] = job.state .. ' ' .. job.id end
      filter.cursor = cursor
    until not cursor
  end
  return listed
end)

Functions.register('test_push_of_class', 'adds', function(arguments)
  local Push = require('jobs/lua/push')
  local options, terms = Push.options(arguments, 4)
  return Push.one(arguments[2], arguments[3], options, terms, { class = arguments[1] })
end)

Functions.register('test_want_discards', 'updates', function(arguments)
  require('frameworks/lua/discards').want(arguments[1], arguments[2] ~= '')
  return {}
end)

Functions.register('test_accounts', 'reads', function()
  local accounts = {}
  local function add(id)
    local account, reservations = Accounts.get(id), nil
    for i, each in ipairs(account.reservations or {}) do
      reservations = reservations or {}
      reservations[i] = { job = Lanes.get(each.tag).head .. each.tag, priority = each.priority, number = each.number,
        cost = each.cost, slot = each.slot }
    end
    local in_lanes = account.kind == 'g' and Waiting.count_under(account.name .. '\t') or 0
    accounts[id] = { running = account.running, cost = account.cost,
      waiting = account.waiting + in_lanes + (account.diverted or 0), reservations = reservations }
  end
  for _, field in ipairs(Db.read('HKEYS', 'rows')) do
    if string.sub(field, 1, 1) == 'a' then add(string.sub(field, 2)) end
  end
  for _, member in ipairs(Waiting.after('', -1)) do
    if Waiting.place_of(member) ~= '' then add('g' .. Waiting.place_of(member)) end
  end
  return cjson.encode(accounts)
end)

Functions.register('test_drop_cache', 'reads', function() return Cache.discard() or {} end)

local function is_same(a, b)
  if type(a) ~= 'table' or type(b) ~= 'table' then return (a or false) == (b or false) end
  for key in pairs(a) do
    if not is_same(a[key], b[key]) then return false end
  end
  for key in pairs(b) do
    if a[key] == nil then return false end
  end
  return true
end

Functions.register('test_cache_faults', 'reads', function()
  local faults = {}
  for _, schema in ipairs(CachedRows.schemas) do
    for id, row in pairs(schema.rows) do
      local packed, blank = Db.read('HGET', 'rows', schema.letter .. id), schema.blank(id)
      local stored = packed and { cmsgpack.unpack(packed) }
      for i, field in ipairs(schema.fields) do
        local is_left_over = schema.letter == 'p' and not packed and field ~= 'lanes' -- set before it is next read
        if not is_left_over and not is_same(row[field], stored and stored[i] or blank[field]) then
          faults[#faults + 1] = field .. ' of ' .. schema.letter .. id
        end
      end
      local order = row.order
      local members = order and Db.read('ZRANGE', order.key, 0, -1) or {}
      if order and order.count ~= #members then faults[#faults + 1] = 'the count of ' .. order.key end
      for i, each in ipairs(order and require('store/lua/order').front(order) or {}) do
        if each.member ~= members[i] then faults[#faults + 1] = 'the front of ' .. order.key end
      end
    end
  end
  return faults
end)
