-- The guardrails that runs share, and that only the store can therefore check. workflow/machine.cpp has the others.
-- Work is paid for before it is enqueued, a fan-out whole, and what never starts is paid back.
-- A check returns nothing, or a breach: { guardrail, owner, asked, error }.

local Call = require('store/lua/call')
local Policy = require('fleet/lua/policy')
local Published = require('workflow/lua/published')
local Runs = require('workflow/lua/runs')

local Guardrails = {}

local MAX_DEPTH = 100
local LIMIT_OF = { cost = 'max_cost_units', started = 'max_started_workflows' }

local function breach(guardrail, owner, run, limit, asked, how, ...)
  local whose = owner ~= run and string.format(' of run %s (%s)', owner.id, owner.workflow) or ''
  return { guardrail = guardrail, owner = owner, asked = asked,
    error = string.format('%s: the limit%s is %.0f, and %s', guardrail, whose, limit, string.format(how, ...)) }
end

-- Adds to a counter, `cost` or `started`, of the run and of every ancestor.
function Guardrails.add(run, counter, amount)
  for _, each in ipairs(Runs.chain(run)) do each[counter] = each[counter] + amount end
end

local function check_counter(run, counter, amount, who)
  local guardrail = LIMIT_OF[counter]
  for _, each in ipairs(amount > 0 and Runs.chain(run) or {}) do
    local limit, total = each.limits[guardrail], each[counter] + amount
    if limit and total > limit then
      return breach(guardrail, each, run, limit, total, '%s "%s" asked for %.0f more, which makes %.0f', who, run.step,
        amount, total)
    end
  end
end

-- `who` is the words before the step's name in the error.
function Guardrails.check_cost(run, cost, who) return check_counter(run, 'cost', cost, who) end

function Guardrails.charge(run, cost, who)
  local passed = Guardrails.check_cost(run, cost, who)
  if not passed then Guardrails.add(run, 'cost', cost) end
  return passed
end

-- The error, if so many more unfinished runs of the workflow would be too many.
function Guardrails.too_many_running(workflow, limits, count)
  local total = Runs.tally('w' .. workflow) + count
  return count > 0 and total > (limits.max_running or Call.NEVER) and string.format(
    'max_running: the limit of workflow "%s" is %.0f unfinished runs, and %.0f more would make %.0f', workflow,
    limits.max_running, count, total) or nil
end

-- The same for a run that asks for so many runs of the workflow, and fails if it cannot have them.
function Guardrails.check_running(run, workflow, limits, count)
  local refusal = Guardrails.too_many_running(workflow, limits, count)
  return refusal and { guardrail = 'max_running', owner = run, error = refusal,
    asked = workflow == run.workflow and Runs.tally('w' .. workflow) + count or nil }
end

function Guardrails.check_children(run, count)
  if count > 0 and run.depth >= MAX_DEPTH then
    return breach('max_started_workflows', run, run, MAX_DEPTH, nil,
      'step "%s" asked for a descendant %d deep; that limit is on depth, and is fixed', run.step, run.depth + 1)
  end
  return check_counter(run, 'started', count, 'step')
end

-- The guardrails of that workflow for a child of the run, or for the run itself.
function Guardrails.limits_for(run, workflow)
  return (run.latest and Published.outline(run.latest, workflow) or Published.outline(run.policy, workflow)).limits
end

-- Pays for so many more of the jobs or children of the run's step.
function Guardrails.pay(run, count)
  local work = run.work
  if work.workflow then
    local passed = Guardrails.check_children(run, count)
      or Guardrails.check_running(run, work.workflow, Guardrails.limits_for(run, work.workflow), count)
    if passed then return passed end
    Guardrails.add(run, 'started', count)
    Runs.add_to_tally('w' .. work.workflow, count)
  elseif count > 0 then
    work.price = work.cost or Guardrails.price(run, work.handler)
    local passed = Guardrails.charge(run, count * work.price, 'step')
    if passed then return passed end
  end
  work.owed = count
end

-- Takes back what was paid for jobs or children that will not be made.
function Guardrails.pay_back(run)
  local work = run.work
  if not work or work.owed == 0 then return end
  if work.workflow then
    Guardrails.add(run, 'started', -work.owed)
    Runs.add_to_tally('w' .. work.workflow, -work.owed)
  else
    Guardrails.add(run, 'cost', -work.owed * work.price)
  end
  work.owed = 0
end

-- What a job of the handler is expected to cost. Its claim settles any difference.
function Guardrails.price(run, handler)
  local price
  for _, policy in ipairs(Policy.in_force()) do
    local definition = policy.pools[1] and Policy.read(policy.digest, 'd' .. handler)
    if definition then price = math.max(price or 0, definition.cost) end
  end
  return price or Policy.read(run.policy, 'd' .. handler).cost
end

-- Stops a fan-out as soon as its results alone are too large for the state, before they can fill Redis.
function Guardrails.check_results(run)
  local work, limit = run.work, run.limits.max_state_bytes
  if work.keeps and work.bytes > limit then
    return breach('max_state_bytes', run, run, limit, work.bytes,
      'the results of step "%s" come to %.0f bytes already', run.step, work.bytes)
  end
end

return Guardrails
