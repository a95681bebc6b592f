-- What a queue, a group or a handler has in use. An account's id is q, g or h and then the name. Usage is counted
-- whether or not a limit applies, so that a limit added later counts the running jobs. A tenant that only has waiting
-- jobs has nothing stored here. The index `queues` lists the queues' accounts, and `groups` those of the groups
-- that are paused or have more than running jobs to show.

local Cache = require('store/lua/cache')
local CachedRows = require('store/lua/cached_rows')
local Call = require('store/lua/call')
local Clock = require('store/lua/clock')
local Hints = require('store/lua/hints')
local Hook = require('store/lua/hook')
local Index = require('store/lua/index')
local Limits = require('budgets/lua/limits')
local Timers = require('store/lua/timers')
local Window = require('budgets/lua/window')

local Accounts = {
  -- Gets a group's name and a set of handlers. Returns how many jobs of other handlers wait in that group's own lanes.
  count_in_lanes = Hook.new(),
}
local loosened -- the accounts that may now admit a job that they refused
local opened -- those of them for which the counts of running jobs and cost do not show that

local NEVER = Call.NEVER
-- Between looks at a window or pause that seems over, while no pool has confirmed that so much time has passed;
-- see store/lua/clock.lua.
local UNWITNESSED_RETRY_MS = 1000

local USUAL_FIELDS = CachedRows.USUAL_FIELDS

local DEFAULTS = {
  q = { __index = { kind = 'q', waiting = 0, delayed = 0, parked = 0, freed = 0, freed_cost = 0 } },
  g = { __index = { kind = 'g', waiting = 0, delayed = 0, parked = 0, freed = 0, freed_cost = 0 } },
  h = { __index = { kind = 'h', waiting = 0, delayed = 0, parked = 0, freed = 0, freed_cost = 0 } },
}

local ACCOUNTS = CachedRows.define({
  letter = 'a',
  fields = {
    'running', 'cost',
    'taken_by', 'taken_from', -- the supervisor and the lane of the last claim that charged the account
    'taken_only', -- that claim's handler, if its worker could take no other
    'waiting', -- of a group: only the jobs that name it as their provider, and its own that wait aside
    'listed', -- in `queues` or `groups`
    'delayed', -- of a group: only others' jobs that name it as their provider
    'parked', -- how many lanes are parked on this account
    'blocked', -- the account has refused a job since its last wake hint
    'contended_at', -- when a refusal last left a worker idle
    'paused_until', 'windows', 'reservations',
    'opens_at', 'timer', -- when a rate next has room, and when the account's timer fires
    'recheck_after', 'recheck_again', -- the cursor of a pass over the parked lanes, and whether another must follow
    'diverted', -- of a handler: its waiting jobs that name a provider, and so are not in `waiting`
  },
  blank = function(id)
    return setmetatable({ id = id, name = string.sub(id, 2), running = 0, cost = 0, stored = false,
      changed = false, limits = false, width = USUAL_FIELDS }, DEFAULTS[string.sub(id, 1, 1)])
  end,
  is_blank = function(account)
    return account.running == 0 and account.waiting == 0 and (account.width == USUAL_FIELDS
      or account.delayed + account.parked == 0
      and not (account.paused_until or account.windows or account.reservations or account.opens_at or account.diverted))
  end,
})

local get, change, change_usual = ACCOUNTS.get, ACCOUNTS.change, ACCOUNTS.change_usual

Accounts.get, Accounts.get_all = get, ACCOUNTS.get_all
-- Whoever sets a stored field of an account calls this too.
Accounts.change = change

Cache.opened.add(function() loosened, opened = nil, {} end)

local function loosen(account)
  loosened = loosened or {}
  loosened[account] = true
end

-- Returns each loosened account once, as the keys of a table; nil if there is none.
function Accounts.take_loosened()
  local accounts = loosened
  loosened = nil
  return accounts
end

-- For a blocked account: a table in which to note what it has refused, and that lasts until its use changes.
function Accounts.refusals(account)
  account.refusals = account.refusals or {}
  return account.refusals
end

-- The account may admit more, for a reason that its counts of running jobs and cost do not show.
function Accounts.open_up(account)
  opened[account], account.refusals = true, nil
  change(account)
  loosen(account)
end

function Accounts.open_at(account, at)
  if at and at < (account.opens_at or NEVER) then
    account.opens_at = at
    change(account)
  end
end

-- The account of the group that the step or push names, else of the handler's `group`, else of the handler.
function Accounts.provider(route, group)
  group = route.provider_group or group
  return get(group and 'g' .. group or route.handler_account)
end

function Accounts.count_waiting(route, count)
  local meta, queue = Call.meta, get(route.queue_account)
  meta.waiting, queue.waiting = meta.waiting + count, queue.waiting + count
  change_usual(queue)
  local provider = get(route.handler_account)
  if route.provider_group then
    local diverted = (provider.diverted or 0) + count
    provider.diverted = diverted > 0 and diverted or nil
    change(provider)
    if route.provider_group == route.group then return end
    provider = get('g' .. route.provider_group)
  end
  provider.waiting = provider.waiting + count
  change_usual(provider)
end

-- For jobs that go on waiting outside their lanes, where their group would not find them.
function Accounts.count_aside(route, count)
  if not route.group then return end
  local group = get(route.group_account)
  group.waiting = group.waiting + count
  change(group)
end

-- A handler's group is looked up when a job is claimed, so the handlers' accounts count the jobs that wait for it.
function Accounts.waiting_in_group(group, max_handlers)
  local waiting, handlers = group.waiting, Limits.handlers_in(group.name)
  for i = 1, math.min(#handlers, max_handlers or NEVER) do waiting = waiting + get('h' .. handlers[i]).waiting end
  return waiting + Accounts.count_in_lanes.first(group.name, handlers.by_name)
end

function Accounts.count_delayed_at_provider(route, count)
  if not route.provider_group or route.provider_group == route.group then return end
  local provider = get('g' .. route.provider_group)
  provider.delayed = provider.delayed + count
  change(provider)
end

function Accounts.count_delayed(route, count)
  local queue = get(route.queue_account)
  Call.meta.delayed, queue.delayed = Call.meta.delayed + count, queue.delayed + count
  change(queue)
  Accounts.count_delayed_at_provider(route, count)
end

-- The accounts that a job on this route is charged to, given its handler's `groups`. Also returns how many of them,
-- from the first, are the same for the job's whole lane set.
function Accounts.for_route(route, groups)
  local accounts, has_own = { get(route.queue_account), get(route.handler_account) }, not route.group
  if route.lanes_have_providers then
    accounts[3] = route.group and get(route.group_account) or nil
    if route.provider_group ~= route.group then accounts[#accounts + 1] = get('g' .. route.provider_group) end
    return accounts, 2
  end
  if route.provider_group then groups = { route.provider_group } end
  for i = 1, #groups do
    accounts[2 + i], has_own = get('g' .. groups[i]), has_own or groups[i] == route.group
  end
  if not has_own then accounts[3 + #groups] = get(route.group_account) end
  return accounts, 2 + #groups
end

-- Room that a call frees and takes back at once needs no wake hint.
local function note_freed(account, count, cost)
  account.freed, account.freed_cost, account.refusals = account.freed + count, account.freed_cost + cost, nil
end

function Accounts.charge(account, count, cost)
  account.running, account.cost = account.running + count, account.cost + cost
  if not account.changed then change_usual(account) end
  if account.blocked then note_freed(account, -count, -cost) end
end

function Accounts.release(account, count, cost)
  account.running, account.cost = account.running - count, account.cost - cost
  if not account.changed then change_usual(account) end
  if account.width == USUAL_FIELDS then return end
  if account.blocked then note_freed(account, count, cost) end
  if account.parked > 0 or account.reservations or account.kind == 'q' and Limits.of(account).any then
    loosen(account)
  end
end

-- `span` is in milliseconds: NEVER for good, or 0 to resume. Pauses go by the steady clock, as a provider may have
-- asked.
function Accounts.pause_for(account, span)
  account.paused_until = span > 0 and math.min(NEVER, Clock.steady + span) or nil
  Accounts.open_up(account)
end

function Accounts.is_paused(account) return (account.paused_until or 0) > Clock.steady end

-- Nil unless the account is paused for a time.
function Accounts.pause_left(account)
  return Accounts.is_paused(account) and account.paused_until < NEVER and account.paused_until - Clock.steady or nil
end

local account_timer = Timers.define('a', function(id)
  local account = get(id)
  account.timer, account.opens_at = nil, nil
  if account.paused_until and account.paused_until <= Clock.witnessed() then account.paused_until = nil end
  if account.windows and Window.empty_at(account) <= Clock.witnessed() then account.windows = nil end
  Accounts.open_up(account)
end)

-- When to look at something that ends at that steady time.
local function time_to_clear(ends)
  if not ends or ends == NEVER then return NEVER end
  return ends > Clock.steady and Clock.from_steady(ends) or Call.now + UNWITNESSED_RETRY_MS
end

local function keep_timer(account)
  local at = math.min(account.opens_at or NEVER, time_to_clear(account.paused_until),
    time_to_clear(account.windows and Window.empty_at(account)))
  -- A timer that is early only sets itself again, which is cheaper than moving it with every start.
  if at < (account.timer or NEVER) then
    account.timer = at
    account_timer.set(account.id, at)
  end
end

-- What is cached must read as it would once deleted.
local function clear(account)
  if account.timer then account_timer.clear(account.id) end
  if account.listed then Index.remove(account.kind == 'q' and 'queues' or 'groups', account.name) end
  local fields = ACCOUNTS.fields
  for i = 3, #fields do
    if account[fields[i]] then account[fields[i]] = nil end
  end
  account.width, account.refusals = USUAL_FIELDS, nil
end

function ACCOUNTS.tally(account)
  if account.width == USUAL_FIELDS and account.waiting == 0 and account.kind ~= 'q' then
    if account.running == 0 and account.taken_from then
      account.taken_by, account.taken_from, account.taken_only = nil, nil, nil
    end
    return
  end
  if account.blocked then
    if opened[account] or account.freed > 0 or account.freed_cost > 0 then
      account.blocked, account.refusals = nil, nil
      Hints.wake()
    end
    account.freed, account.freed_cost = nil, nil
  end
  if opened[account] then opened[account] = nil end
  if ACCOUNTS.is_blank(account) then return clear(account) end
  if account.opens_at or account.paused_until or account.windows then keep_timer(account) end
  if not account.listed and (account.kind == 'q'
      or account.kind == 'g' and (account.waiting > 0 or account.paused_until or account.windows)) then
    account.listed, account.width = true, false
    Index.add(account.kind == 'q' and 'queues' or 'groups', account.name)
  end
end

-- The names of so many groups of the index.
function Accounts.some_groups(count) return Index.after('groups', '', count) end

return Accounts
