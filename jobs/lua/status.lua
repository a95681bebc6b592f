-- The figures behind `queue status`. These only read. Each part of a reply is a JSON object whose keys without a value
-- are left out. An account is { name, waiting, running, cost_units, concurrency_limit, cost_budget, paused,
-- resumes_in_ms, rate_limit, token_rate, plan, weight, sources }, where a rate is the fullest one:
-- { used, most, window_ms }.

local Accounts = require('budgets/lua/accounts')
local Ages = require('jobs/lua/ages')
local BusyGroups = require('jobs/lua/busy_groups')
local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Estimate = require('jobs/lua/estimate')
local Functions = require('store/lua/functions')
local Index = require('store/lua/index')
local LaneSets = require('jobs/lua/lane_sets')
local Limits = require('budgets/lua/limits')
local Members = require('fleet/lua/members')
local Policy = require('fleet/lua/policy')
local Queues = require('jobs/lua/queues')
local Window = require('budgets/lua/window')

local GROUPS_SHOWN = 100
local QUEUES_A_PAGE = 32

local function account_view(account)
  local limits, paused = Limits.of(account), Accounts.is_paused(account)
  local view = {
    name = account.name, waiting = account.waiting, running = account.running, cost_units = account.cost,
    concurrency_limit = limits.limit, cost_budget = limits.budget, paused = paused,
    resumes_in_ms = Accounts.pause_left(account), plan = limits.plan,
    sources = { concurrency_limit = limits.limit_from, cost_budget = limits.budget_from },
  }
  if account.kind == 'g' then view.weight, view.sources.weight = limits.weight, limits.weight_from end
  if account.kind == 'q' then
    view.max_waiting, view.sources.max_waiting = limits.max_waiting, limits.max_waiting_from
  end
  for _, rate in ipairs(limits.rates) do
    local key, used = rate.of == 'rate' and 'rate_limit' or 'token_rate', Window.used(account, rate)
    if not view[key] or rate.max - used < view[key].most - view[key].used then
      view[key], view.sources[key] = { used = used, most = rate.max, window_ms = rate.window }, rate.from
    end
  end
  return view
end

local function group_view(name)
  local account = Accounts.get('g' .. name)
  local view = account_view(account)
  view.waiting = Accounts.waiting_in_group(account)
  return view
end

local function queue_view(name, tally)
  local account = Accounts.get('q' .. name)
  local view, oldest = account_view(account), nil
  view.delayed, view.claimable = account.delayed, 0
  for _, set in ipairs(LaneSets.sorted(Queues.get(name))) do
    -- Of very many lane sets, those whose turn comes first stand for the queue.
    if not oldest or not Call.is_spent() then
      view.claimable = view.claimable + Estimate.set(set, Limits.definitions(set.handler)[1], tally)
    end
    oldest = math.min(oldest or Call.NEVER, LaneSets.top_time(set))
  end
  view.next_waited_ms = oldest and math.max(0, Call.now - math.floor(oldest / 1000))
  local since = Ages.earliest(name)
  view.oldest_waited_ms = since < Call.NEVER and math.max(0, Call.now - since) or nil
  return view
end

-- `names` and then those that the policies in force list under `key`, each once.
local function with_configured(names, key)
  local seen = {}
  for _, name in ipairs(names) do seen[name] = true end
  for _, header in ipairs(Policy.values('header')) do
    for _, name in ipairs(header[key]) do
      if not seen[name] then seen[name], names[#names + 1] = true, name end
    end
  end
  return names
end

local function supervisors_disagree()
  local headers, definitions = Policy.values('header'), {}
  for _, header in ipairs(headers) do
    if header.limits ~= headers[1].limits then return true end
    for i, handler in ipairs(header.handlers) do
      definitions[handler] = definitions[handler] or header.handler_settings[i]
      if definitions[handler] ~= header.handler_settings[i] then return true end
    end
  end
  return false
end

-- queue_status
-- Returns the FleetTotals of jobs/status.hpp, then each live supervisor's report (see fleet/report.hpp) with its
-- `silent_ms` as a part of its own before it.
Functions.register('status', 'reads', function()
  local meta = Call.meta
  local reply = { cjson.encode({
    jobs = { waiting = meta.waiting, delayed = meta.delayed, running = meta.running, succeeded = meta.succeeded,
      failed = meta.failed or 0, dead = meta.dead, cancelled = meta.cancelled },
    disagree = supervisors_disagree(), deferrals = meta.deferrals,
    dead_bytes = meta.dead_bytes, dead_steps = meta.dead_steps, max_memory = meta.max_memory,
  }) }
  for id, member in pairs(Members.all()) do
    local left, report = Members.lease_left(id), Members.report(id)
    if left >= 0 and report then
      table.insert(reply, string.format('%d', math.max(0, member.lease - left)))
      table.insert(reply, report)
    end
  end
  return reply
end)

-- queue_status_queues AFTER
-- Returns the AFTER to go on with or '', then accounts, which here also have delayed, claimable, max_waiting,
-- next_waited_ms (by the job whose turn it is) and oldest_waited_ms. The first AFTER is ''.
Functions.register('status_queues', 'reads', function(arguments)
  local names = Index.after('queues', arguments[1], QUEUES_A_PAGE)
  local reply = { names[QUEUES_A_PAGE] or '' }
  for _, name in ipairs(arguments[1] == '' and with_configured({}, 'queues') or {}) do
    if not Accounts.get('q' .. name).stored then reply[#reply + 1] = cjson.encode(queue_view(name, {})) end
  end
  Call.steps = 0
  for i, name in ipairs(names) do
    reply[#reply + 1] = cjson.encode(queue_view(name, {}))
    if Call.is_spent() and names[i + 1] then
      reply[1] = name
      break
    end
  end
  return reply
end)

-- queue_status_groups [NAME]...
-- Returns those groups' accounts, else those of the 100 busiest, busiest first; configured groups fill up the list.
Functions.register('status_groups', 'reads', function(arguments)
  local views = {}
  for i, name in ipairs(arguments[1] and arguments
    or with_configured(BusyGroups.find(GROUPS_SHOWN), 'groups')) do
    views[i] = group_view(name)
  end
  table.sort(views, function(a, b)
    if a.running ~= b.running then return a.running > b.running end
    if a.waiting ~= b.waiting then return a.waiting > b.waiting end
    return a.name < b.name
  end)
  local reply = {}
  for i = 1, math.min(#views, GROUPS_SHOWN) do reply[i] = cjson.encode(views[i]) end
  return reply
end)

-- queue_status_handlers
-- Returns each configured handler's account. Its `profile`, if it has been measured, is JSON text (see
-- admission/profile.hpp).
Functions.register('status_handlers', 'reads', function()
  local reply = {}
  for i, name in ipairs(with_configured({}, 'handlers')) do
    local account = Accounts.get('h' .. name)
    local view = account_view(account)
    view.waiting = account.waiting + (account.diverted or 0)
    view.profile = Db.read('HGET', 'profiles', name) or nil
    reply[i] = cjson.encode(view)
  end
  return reply
end)

return {}
