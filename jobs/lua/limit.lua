-- Setting and showing limits at run time. budgets/run_time_limits.hpp declares the JSON of the replies.

local Accounts = require('budgets/lua/accounts')
local Call = require('store/lua/call')
local Functions = require('store/lua/functions')
local Input = require('store/lua/input')
local Limits = require('budgets/lua/limits')
local Once = require('store/lua/once')
local Plans = require('budgets/lua/plans')
local Reconsider = require('jobs/lua/reconsider')
local RunTimeLimits = require('budgets/lua/run_time_limits')

local function plan_name(what, text)
  if not Plans.exists(Input.name(what, text)) then
    Call.refuse('INPUT', 'there is no plan %s; add it to [plans] in the config, and have a supervisor load that',
      Input.quote(text))
  end
  return text
end

-- In the order in which they are shown. `field` is that of an entry, and `only` the one kind of account that has it.
local KEYS = {
  { name = 'plan', field = 'plan', check = plan_name },
  { name = 'concurrency_limit', field = 'limit', check = Input.amount },
  { name = 'cost_budget', field = 'budget', check = Input.budget },
  { name = 'rate_limit', field = 'rate', check = Input.rate },
  { name = 'token_rate', field = 'token_rate', check = Input.rate },
  { name = 'max_waiting', field = 'max_waiting', check = Input.budget, only = 'queue' },
  { name = 'weight', field = 'weight', check = Input.count, only = 'group' },
}

local LETTERS = { group = 'g', queue = 'q' }

local function account_of(kind, name)
  if not LETTERS[kind] or not name then
    Call.refuse('INPUT', 'queue_limit takes group G or queue Q, and then [KEY VALUE]... or clear [KEY]...')
  end
  if kind == 'group' and string.sub(Input.name(kind, name), -1) == '*' then
    Call.refuse('INPUT', "%s is a pattern, which only the config can have; give a group's exact name",
      Input.quote(name))
  end
  return Accounts.get(LETTERS[kind] .. Input.name(kind, name))
end

local function key_named(name, kind)
  local known = {}
  for _, key in ipairs(KEYS) do
    if (key.only or kind) == kind then
      if key.name == name then return key end
      known[#known + 1] = key.name
    end
  end
  Call.refuse('INPUT', 'a %s has no key %s; it has: %s', kind, Input.quote(name), table.concat(known, ', '))
end

-- What becomes of the entry after the words from `words[first]` on.
local function edited(before, kind, words, first)
  local entry, given = {}, {}
  if words[first] == 'clear' and not words[first + 1] then return entry end
  for field, value in pairs(before) do entry[field] = value end
  if words[first] == 'clear' then
    for i = first + 1, #words do entry[key_named(words[i], kind).field] = nil end
    return entry
  end
  for i = first, #words, 2 do
    local key = key_named(words[i], kind)
    if not words[i + 1] then Call.refuse('INPUT', '%s has no value', key.name) end
    if given[key] then Call.refuse('INPUT', '%s is given twice', key.name) end
    entry[key.field], given[key] = key.check(key.name, words[i + 1]), true
  end
  return entry
end

-- Does what `words[first]` and those after it ask. Returns the account and its entry.
local function edit(words, first)
  local account = account_of(words[first], words[first + 1])
  local before = RunTimeLimits.get(account.id)
  if not words[first + 2] then return account, before end
  local entry, old_limits = edited(before, words[first], words, first + 2), Limits.of(account)
  RunTimeLimits.put(account.id, before, entry)
  if Limits.look_again(account) ~= old_limits then Reconsider.account(account, old_limits) end
  return account, entry
end

local WINDOW_UNITS = { { 'd', 86400000 }, { 'h', 3600000 }, { 'm', 60000 }, { 's', 1000 }, { 'ms', 1 } }

local function rate_text(count, window)
  for _, unit in ipairs(WINDOW_UNITS) do
    if window % unit[2] == 0 then return string.format('%d/%d%s', count, window / unit[2], unit[1]) end
  end
end

-- The entry under the keys that users know.
local function settings_of(entry)
  local settings = {}
  for _, key in ipairs(KEYS) do
    local value = entry[key.field]
    settings[key.name] = type(value) == 'table' and rate_text(value[1], value[2]) or value
  end
  return settings
end

local function as_text(value) return type(value) == 'number' and string.format('%d', value) or value end

-- queue_limit group|queue NAME [KEY VALUE]...
-- queue_limit group|queue NAME clear [KEY]...
-- For any client. Returns key, value, ... for all that is now set at run time. It `updates`, so that work can be held
-- back in a full Redis.
Functions.register('limit', 'updates', function(arguments)
  local reply, settings = {}, settings_of((select(2, edit(arguments, 1))))
  for _, key in ipairs(KEYS) do
    if settings[key.name] then
      table.insert(reply, key.name)
      table.insert(reply, as_text(settings[key.name]))
    end
  end
  return reply
end)

-- A list of { key, value, source }. A rate comes once for each different one that a policy has.
local function in_force(account, kind)
  local limits, list = Limits.of(account), {}
  for _, key in ipairs(KEYS) do
    if limits[key.field] and (key.only or kind) == kind then
      list[#list + 1] = { key = key.name, value = as_text(limits[key.field]), source = limits[key.field .. '_from'] }
    end
    for _, rate in ipairs(limits.rates) do
      if rate.of == key.field then
        list[#list + 1] = { key = key.name, value = rate_text(rate.max, rate.window), source = rate.from }
      end
    end
  end
  return list
end

-- edit_limits CLIENT NUMBER, and then as queue_limit
-- Returns { settings, in_force }.
Once.register('edit_limits', 'updates', function(arguments)
  local account, entry = edit(arguments, 3)
  return { cjson.encode({ settings = settings_of(entry), in_force = in_force(account, arguments[3]) }) }
end)

-- list_limits CURSOR
-- Returns the CURSOR to go on with or '', and then account, settings, ... The first CURSOR is ''.
Functions.register('list_limits', 'reads', function(arguments)
  local reply = { '' }
  reply[1] = RunTimeLimits.scan(arguments[1], function(id, entry)
    table.insert(reply, id)
    table.insert(reply, cjson.encode(settings_of(entry)))
  end) or ''
  return reply
end)

-- withdrawn_plans
-- Returns plan, number of accounts, ... for the plans in use that have left the config.
Functions.register('withdrawn_plans', 'reads', function()
  local reply = {}
  for i, plan in ipairs(Plans.withdrawn()) do reply[2 * i - 1], reply[2 * i] = plan, Plans.accounts_on(plan) end
  return reply
end)

return {}
