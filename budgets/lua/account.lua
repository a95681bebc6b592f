-- What a queue, a group or a handler has in use. Its id is q, g or h and then its name. Usage is counted whether or
-- not a limit applies, so that a limit added later counts the running jobs. An account that holds nothing is deleted.

local Accounts = {}
local loosened -- accounts that may now admit what they refused

local ACCOUNTS = {
  key = 'accounts',
  fields = {
    'running', 'cost', 'waiting', 'delayed',
    'by_handler', -- of a group: its waiting jobs that their handler's account counts too
    'paused_until', 'windows', 'reservations',
    'parked', -- how many lanes are parked here
    'recheck_after', 'recheck_again', -- where a pass over them carries on, and whether another is owed
    'blocked', 'contended_at', -- it has refused a job since the last wake-up; when it last left a worker idle
    'opens_at', 'timer',
    'ready', 'turn', 'listed', -- of a queue: its ready lanes, its turn, and its score in `active`
  },
  revive = function(account, id)
    account.id, account.kind, account.name = id, string.sub(id, 1, 1), string.sub(id, 2)
    account.had = { running = account.running, cost = account.cost, waiting = account.waiting, listed = account.listed }
  end,
}

Call.on_begin(function() loosened = {} end)

function Accounts.get(id)
  return Rows.get(ACCOUNTS, id) or Rows.create(ACCOUNTS, id,
    { running = 0, cost = 0, waiting = 0, delayed = 0, parked = 0, ready = 0, is_new = true })
end

function Accounts.loosen(account) loosened[account] = true end

-- Returns the loosened accounts once, as a set.
function Accounts.take_loosened()
  local accounts = loosened
  loosened = {}
  return accounts
end

-- For a change that the counts of running jobs and cost do not show.
function Accounts.open_up(account)
  account.opened = true
  Accounts.loosen(account)
end

function Accounts.open_at(account, at)
  if at then account.opens_at = math.min(account.opens_at or NEVER, at) end
end

function Accounts.count_deferral(reason)
  state.deferrals = state.deferrals or {}
  state.deferrals[reason] = (state.deferrals[reason] or 0) + 1
end

-- For the metrics: the account has begun to hold work back by that setting (see Gate).
function Accounts.defers(account, setting)
  Accounts.count_deferral(setting == 'paused' and setting or string.find(setting, 'rate') and 'rate_limit'
    or (account.kind == 'q' and 'queue_' or 'group_') .. setting)
end

local function add_to(account, field, count) account[field] = account[field] + count end

function Accounts.count_waiting(route, count)
  state.waiting = state.waiting + count
  add_to(Accounts.get('q' .. route.queue), 'waiting', count)
  add_to(Accounts.get(route.step_group and 'g' .. route.step_group or 'h' .. route.handler), 'waiting', count)
  if not route.group or route.group == route.step_group then return end
  local group = Accounts.get('g' .. route.group)
  add_to(group, 'waiting', count)
  if not route.step_group then
    local counts = group.by_handler or {}
    local total = (counts[route.handler] or 0) + count
    counts[route.handler] = total > 0 and total or nil
    group.by_handler = next(counts) and counts
  end
end

function Accounts.count_delayed(route, count)
  state.delayed = state.delayed + count
  add_to(Accounts.get('q' .. route.queue), 'delayed', count)
end

-- The accounts that a job on this route is charged to, with `group` as its handler's. Returns them, and how many of
-- the first are shared by its whole set.
function Accounts.for_route(route, group)
  group = route.step_group or group
  local accounts = { Accounts.get('q' .. route.queue), Accounts.get('h' .. route.handler) }
  if group then accounts[3] = Accounts.get('g' .. group) end
  local shared = #accounts
  if route.group and route.group ~= group then accounts[shared + 1] = Accounts.get('g' .. route.group) end
  return accounts, shared
end

function Accounts.charge(account, count, cost, tokens)
  add_to(account, 'running', count)
  add_to(account, 'cost', cost)
  Window.record(account, Policy.limits(account.id).rates, count, tokens)
end

function Accounts.release(account, count, cost)
  add_to(account, 'running', -count)
  add_to(account, 'cost', -cost)
  Accounts.loosen(account)
end

-- `at` is when it ends: NEVER, or 0 to resume.
function Accounts.pause_until(account, at)
  account.paused_until = at > now and at or nil
  Accounts.open_up(account)
end

function Accounts.is_paused(account) return (account.paused_until or 0) > now end

Timers.on('a', function(id)
  local account = Accounts.get(id)
  account.timer, account.opens_at = nil, nil
  if not Accounts.is_paused(account) then account.paused_until = nil end
  if account.windows and Window.empty_at(account) <= now then account.windows = nil end
  Accounts.open_up(account)
end)

local function keep_timer(account)
  local at = math.min(account.opens_at or NEVER, account.paused_until or NEVER)
  -- A timer that is early only sets itself again, which is cheaper than moving it with every start.
  if account.windows then at = math.min(at, Window.empty_at(account)) end
  if at < (account.timer or NEVER) then
    account.timer = at
    Timers.set('a', account.id, at)
  end
end

local function save_account(account)
  local had, empty = account.had, account.running + account.waiting + account.delayed + account.parked == 0
    and not (account.paused_until or account.windows or account.reservations)
  -- No claim looks at a queue that is not listed, so none can have marked it as blocked.
  if account.listed and not had.listed
    or account.blocked and (account.opened or account.running < had.running or account.cost < had.cost) then
    account.blocked = nil
    Call.hint('wake')
  end
  if empty then
    Rows.drop(ACCOUNTS, account.id)
    if account.timer then Timers.clear('a', account.id) end
    if not account.is_new and account.kind ~= 'h' then
      Index.remove(account.kind == 'q' and 'queues' or 'groups', account.name)
    end
    return
  end
  keep_timer(account)
  if account.kind == 'q' and account.is_new then
    Index.add('queues', account.name)
  elseif account.kind == 'g'
    and (account.is_new or account.running ~= had.running or account.waiting ~= had.waiting) then
    redis.call('ZADD', prefix .. 'groups', account.running * 2 ^ 32 + account.waiting, account.name)
  end
end

Call.on_commit(function()
  for _, account in pairs(Rows.loaded(ACCOUNTS)) do
    if account then save_account(account) end
  end
end)
