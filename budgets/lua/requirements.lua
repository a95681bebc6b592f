-- All that one job requires in order to start, under one definition of its handler, and what stands in its way.
--
-- An obstacle is { kind, account, setting, rate }, with `max` if the limit is the job's or its step's own. Its kinds:
--   closed      nothing starts until the config changes or a pause ends
--   oversized   the job needs more than a whole budget or token rate
--   full        there is no slot: a running job must end, or a window move on
--   short       likewise for cost or tokens

local Accounts = require('budgets/lua/accounts')
local Cache = require('store/lua/cache')
local Call = require('store/lua/call')
local Deferrals = require('budgets/lua/deferrals')
local Limiter = require('budgets/lua/limiter')
local Limits = require('budgets/lua/limits')

local Requirements = {}

local NEVER = Call.NEVER

-- What the jobs of one lane set have in common under that definition, as the metatable of their needs.
local function common_to(route, definition)
  local groups = Limits.groups_of(route.handler)
  local common = {
    definition = definition, groups = groups, cost = definition.cost, tokens = definition.tokens,
    provider = Accounts.provider(route, definition.group),
    -- So many accounts hold the whole lane set, the rest one lane.
    shared = 2 + (route.lanes_have_providers and 0 or route.provider_group and 1 or #groups),
  }
  common.__index = common
  definition.commons = definition.commons or {}
  definition.commons[route.set] = common
  Cache.count_item()
  return common
end

-- Returns the job's `needs`, which the functions below take.
-- `figures` has the job's own cost and tokens, if any; `rank` is as in budgets/lua/limiter.lua.
function Requirements.of(route, definition, figures, rank)
  local common = definition.commons and definition.commons[route.set] or common_to(route, definition)
  local accounts = route.accounts
  if not accounts or accounts.groups ~= common.groups then
    accounts = Accounts.for_route(route, common.groups)
    route.accounts, accounts.groups = accounts, common.groups
  end
  local needs = setmetatable({
    route = route, rank = rank, accounts = accounts,
    -- What --limit counts.
    owner = accounts[common.shared + 1] or route.group and Accounts.get(route.group_account) or common.provider,
  }, common)
  if route.lanes_have_providers then needs.provider = Accounts.provider(route) end
  if figures.cost or figures.tokens then
    needs.cost, needs.tokens, needs.has_figures = figures.cost, figures.tokens, true
  end
  return needs
end

-- The same for the head of a lane. It is kept with the lane while the heads have no figures of their own.
function Requirements.of_head(lane, definition)
  local needs = lane.needs
  if not needs or needs.definition ~= definition or lane.cost or lane.tokens or needs.has_figures then
    needs = Requirements.of(lane.route, definition, lane, lane)
    lane.needs = needs
  end
  return needs
end

-- Each test looks at one account, and returns the setting that is in the way and its rate.

local function paused(_, account) return account.paused_until and Accounts.is_paused(account) and 'paused' end

local function oversized(needs, account) return Limiter.oversized(account, needs.cost, needs.tokens) end

local function closed(needs, account)
  local route = needs.route
  local setting, rate = Limiter.closed(account, route)
  if setting then return setting, rate end
  -- A figure from the handler is the same for the whole lane, so no job behind this one would fit either.
  return Limiter.oversized(account, route.cost_class == 'h' and needs.cost or 0,
    route.tokens_class == 'h' and needs.tokens or 0)
end

local function full(needs, account)
  local slots, setting, rate = Limiter.slots(account, needs.route, needs.rank, needs.tokens)
  if slots <= 0 then return setting, rate end
end

local function short(needs, account) return Limiter.short(account, needs.rank, needs.cost, needs.tokens) end

-- The order of obstacles: the most lasting comes first. A row applies its `test` to the accounts of one kind,
-- or compares a `limit` of the route itself with the running jobs of the job's provider or owner. Its `scope` is the
-- jobs that it holds back:
--   job   this job alone         lane         its whole lane
--   set   its whole lane set     set_budget   those of its lane set that need as much
-- The first two rows find nothing that `closed` does not. They make `queue why` name a pause before all else.
local ORDER = {
  { scope = 'any', kind = 'closed', test = paused, accounts = 'shared' },
  { scope = 'any', kind = 'closed', test = paused, accounts = 'own' },
  { scope = 'job', kind = 'oversized', test = oversized, accounts = 'shared' },
  { scope = 'job', kind = 'oversized', test = oversized, accounts = 'own' },
  { scope = 'set', kind = 'closed', test = closed, accounts = 'shared' },
  { scope = 'set', kind = 'closed', limit = 'step_limit', of = 'provider' },
  { scope = 'lane', kind = 'closed', test = closed, accounts = 'own' },
  { scope = 'lane', kind = 'closed', limit = 'limit', of = 'owner' },
  { scope = 'set', kind = 'full', limit = 'step_limit', of = 'provider' },
  { scope = 'set', kind = 'full', test = full, accounts = 'shared' },
  { scope = 'lane', kind = 'full', limit = 'limit', of = 'owner' },
  { scope = 'lane', kind = 'full', test = full, accounts = 'own' },
  { scope = 'lane', kind = 'short', test = short, accounts = 'own' },
  { scope = 'set_budget', kind = 'short', test = short, accounts = 'shared' },
}

local ROWS_OF = { any = {}, job = {}, lane = {}, set = {}, set_budget = {} }
for i = 1, #ORDER do
  local rows = ROWS_OF[ORDER[i].scope]
  rows[#rows + 1], ROWS_OF.any[i] = ORDER[i], ORDER[i]
end

-- The job's first obstacle of that scope; `any` takes in all scopes.
function Requirements.obstacle(needs, scope)
  local rows, route, accounts = ROWS_OF[scope], needs.route, needs.accounts
  for i = 1, #rows do
    local row = rows[i]
    local is_shared, max = row.accounts == 'shared', row.limit and route[row.limit]
    if row.test then
      for j = is_shared and 1 or needs.shared + 1, is_shared and needs.shared or #accounts do
        local account, setting, rate = accounts[j], nil, nil
        if account.paused_until or account.reservations or Limits.of(account).any then
          setting, rate = row.test(needs, account)
        end
        if setting then return { kind = row.kind, account = account, setting = setting, rate = rate } end
      end
    elseif max and needs[row.of].running >= max and (max == 0) == (row.kind == 'closed') then
      return { kind = row.kind, account = needs[row.of], setting = 'limit', max = max }
    end
  end
end

function Requirements.is_closed(needs, scope)
  local obstacle = Requirements.obstacle(needs, scope)
  return obstacle and obstacle.kind == 'closed'
end

-- Whether the job is oversized under every live definition of its handler.
function Requirements.is_oversized_for_all(route, figures)
  for _, definition in ipairs(Limits.definitions(route.handler)) do
    if not Requirements.obstacle(Requirements.of(route, definition, figures), 'job') then return false end
  end
  return true
end

local function room_in(account, needs)
  if Limiter.closed(account, needs.route) then return 0, 0, 0 end
  local slots, _, _, allowance = Limiter.slots(account, needs.route, needs.rank, needs.tokens)
  local cost, tokens = Limiter.spare(account, needs.rank)
  return slots, cost, math.min(tokens, allowance)
end

-- How many jobs, how much cost and how many tokens may start now; nothing if this job has an obstacle. Most have none,
-- and this shows it at a fraction of the cost. With `first`, only the accounts from that one on count; with `last`,
-- only those up to that, and not the job's own limit.
function Requirements.room(needs, first, last)
  local route, accounts, cost, tokens = needs.route, needs.accounts, NEVER, NEVER
  local slots, step_limit = not last and route.limit and route.limit - needs.owner.running or NEVER, route.step_limit
  if step_limit and (first or 1) == 1 then slots = math.min(slots, step_limit - needs.provider.running) end
  for i = first or 1, last or #accounts do
    local account = accounts[i]
    local limits = Limits.of(account)
    if limits.has_rates or step_limit or account.paused_until or account.reservations then
      local more_slots, more_cost, more_tokens = room_in(account, needs)
      slots, cost, tokens = math.min(slots, more_slots), math.min(cost, more_cost), math.min(tokens, more_tokens)
    elseif limits.any then
      local limit, budget = limits.limit, limits.budget
      if limit and limit - account.running < slots then slots = limit - account.running end
      if budget and budget - account.cost < cost then cost = budget > account.cost and budget - account.cost or 0 end
      if budget == 0 then return nil end
    end
  end
  if slots > 0 and needs.cost <= cost and needs.tokens <= tokens then return slots, cost, tokens end
end

-- Has the account's timer fire when the obstacle, if it is a rate, lets the job through.
function Requirements.watch_rate(needs, obstacle)
  if obstacle.rate and obstacle.kind ~= 'closed' then
    local account = obstacle.account
    Accounts.open_at(account, Limiter.opens(account, needs.route, obstacle.rate, needs.rank, needs.tokens))
  end
end

-- Makes sure that supervisors get a hint when the obstacle clears.
function Requirements.wait_for(needs, obstacle)
  if not obstacle.account.blocked then
    Deferrals.count_for(obstacle.account, obstacle.setting)
    obstacle.account.blocked = true
    Accounts.change(obstacle.account)
  end
  Requirements.watch_rate(needs, obstacle)
end

return Requirements
