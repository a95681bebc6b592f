-- All that one job is held to, under one definition of its handler. The first `shared` accounts hold its whole set
-- and are tested once for it; the rest, and its own --limit, hold only its lane.

local Terms = {}

-- `figures` has the job's own cost and tokens, if any; `rank` is as in Gate.
function Terms.of(route, definition, figures, rank)
  local accounts, shared = Accounts.for_route(route, definition.group)
  return {
    route = route, definition = definition, rank = rank, accounts = accounts, shared = shared,
    cost = figures.cost or definition.cost, tokens = figures.tokens or definition.tokens,
    provider = accounts[shared], -- the step's or handler's group, else the handler
    owner = accounts[#accounts], -- the job's own group, else that: whose turn it takes and what --limit counts
  }
end

-- An obstacle is { account, setting, rate } with one of these as its `kind`:
--   closed      nothing will start until the config changes or a pause ends
--   full        a running job must end or a window move on
--   short       likewise, and the job may reserve its place
-- `most` is there when the limit is the job's or its step's, not the account's.

local function closed_among(terms, first, last)
  local route = terms.route
  for i = first, last do
    local account = terms.accounts[i]
    local setting, rate = Gate.closed(account, route)
    if not setting then
      -- A figure from the handler is the same for the whole lane, so there is nothing behind it to make way for.
      setting, rate = Gate.oversized(account, route.handlers_cost and terms.cost or 0,
        route.handlers_tokens and terms.tokens or 0)
    end
    if setting then return { kind = 'closed', account = account, setting = setting, rate = rate } end
  end
end

local function full_among(terms, first, last)
  for i = first, last do
    local slots, setting, rate = Gate.slots(terms.accounts[i], terms.route)
    if slots <= 0 then return { kind = 'full', account = terms.accounts[i], setting = setting, rate = rate } end
  end
end

local function short_among(terms, first, last)
  for i = first, last do
    local setting, rate = Gate.short(terms.accounts[i], terms.rank, terms.cost, terms.tokens)
    if setting then return { kind = 'short', account = terms.accounts[i], setting = setting, rate = rate } end
  end
end

local function past(most, account)
  if most and account.running >= most then
    return { kind = most == 0 and 'closed' or 'full', account = account, setting = 'limit', most = most }
  end
end

function Terms.set_closed(terms)
  return closed_among(terms, 1, terms.shared) or terms.route.step_limit == 0 and past(0, terms.provider) or nil
end

function Terms.set_full(terms)
  return full_among(terms, 1, terms.shared) or past(terms.route.step_limit, terms.provider)
end

function Terms.set_short(terms) return short_among(terms, 1, terms.shared) end

function Terms.lane_obstacle(terms)
  local first, last = terms.shared + 1, #terms.accounts
  return closed_among(terms, first, last) or past(terms.route.limit, terms.owner) or full_among(terms, first, last)
    or short_among(terms, first, last)
end

function Terms.oversized(terms)
  for _, account in ipairs(terms.accounts) do
    local setting, rate = Gate.oversized(account, terms.cost, terms.tokens)
    if setting then return { kind = 'oversized', account = account, setting = setting, rate = rate } end
  end
end

-- Whether no live supervisor's definition of the handler would let the job in.
function Terms.oversized_for_all(route, figures)
  for _, definition in ipairs(Policy.definitions(route.handler)) do
    if not Terms.oversized(Terms.of(route, definition, figures)) then return false end
  end
  return true
end

-- How many jobs, and how much cost and how many tokens, may start now.
function Terms.room(terms)
  local route = terms.route
  local slots = math.min((route.limit or NEVER) - terms.owner.running,
    (route.step_limit or NEVER) - terms.provider.running)
  local cost, tokens = NEVER, NEVER
  for _, account in ipairs(terms.accounts) do
    local spare_cost, spare_tokens = Gate.spare(account, terms.rank)
    slots = math.min(slots, (Gate.slots(account, route)))
    cost, tokens = math.min(cost, spare_cost), math.min(tokens, spare_tokens)
  end
  return slots, cost, tokens
end

-- Makes sure that supervisors hear when the obstacle clears.
function Terms.wait_for(terms, obstacle)
  if not obstacle.account.blocked then Accounts.defers(obstacle.account, obstacle.setting) end
  obstacle.account.blocked = true
  if obstacle.rate and obstacle.kind ~= 'closed' then
    Accounts.open_at(obstacle.account, Gate.opens(obstacle.account, obstacle.rate, terms.rank, terms.tokens))
  end
end
