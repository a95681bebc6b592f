-- The facts behind `queue why`; jobs/explain.cpp makes the sentence.

local Accounts = require('budgets/lua/accounts')
local Call = require('store/lua/call')
local Functions = require('store/lua/functions')
local Job = require('jobs/lua/job')
local Jobs = require('jobs/lua/jobs')
local Lanes = require('jobs/lua/lanes')
local Limiter = require('budgets/lua/limiter')
local Limits = require('budgets/lua/limits')
local Members = require('fleet/lua/members')
local Requirements = require('budgets/lua/requirements')
local Sequences = require('jobs/lua/sequences')
local View = require('jobs/lua/view')
local Window = require('budgets/lua/window')

local Why = {}

local function describe(obstacle, needs)
  local account, setting, rate = obstacle.account, obstacle.setting, obstacle.rate
  local limits = Limits.of(account, needs.route)
  local reserved_cost, reserved_tokens, reserved_slots, own_limit = Limiter.reserved(account, needs.rank)
  local facts = { kind = obstacle.kind, setting = setting, account = account.kind, name = account.name }
  if setting == 'paused' then
    facts.opens_in_ms = Accounts.pause_left(account)
  elseif setting == 'limit' then
    facts.used, facts.reserved = account.running, reserved_slots
    if obstacle.max then
      facts.max = obstacle.max
      facts.by = obstacle.max == needs.route.limit and '--limit' or "the step's concurrency_limit"
    elseif own_limit and own_limit < (limits.limit or Call.NEVER) then
      facts.max, facts.by = own_limit, "that job's own limit"
    else
      facts.max, facts.by = limits.limit, limits.limit_by
    end
  elseif setting == 'budget' then
    facts.used, facts.max, facts.by = account.cost, limits.budget, limits.budget_by
    facts.needs, facts.reserved = needs.cost, reserved_cost
  else
    local opens = Limiter.opens(account, needs.route, rate, needs.rank, needs.tokens)
    facts.used, facts.max, facts.by, facts.window_ms = Window.used(account, rate), rate.max, rate.by, rate.window
    facts.needs, facts.opens_in_ms = needs.tokens, opens and opens - Call.now
    facts.reserved = setting == 'rate' and reserved_slots or reserved_tokens
    facts.paced = facts.used + facts.reserved + (setting == 'rate' and 1 or needs.tokens) <= rate.max
  end
  return facts
end

-- What holds a waiting job back under every live definition of its handler.
function Why.obstacle(job)
  if job.extras.held then return nil end
  local lane = Lanes.get(job.route.tag)
  local rank = lane and lane.head == Job.stamp_of(job.id) and lane or { priority = job.route.priority }
  local obstacle, needs
  for _, definition in ipairs(Limits.definitions(job.route.handler)) do
    needs = Requirements.of(job.route, definition, job.extras, rank)
    obstacle = Requirements.obstacle(needs, 'any')
    if not obstacle then return nil end
  end
  return describe(obstacle, needs)
end

-- Returns { job, due_in_ms, ahead, obstacle, alone, suspects, supervisors } as JSON. With nothing in the job's way,
-- there follows the report of each supervisor that has its handler and serves its queue.
function Why.reply(job, obstacle)
  local facts, reply = { job = View.of(job), obstacle = obstacle, supervisors = 0 }, { '' }
  facts.due_in_ms = View.due_in_ms(job)
  facts.ahead = job.extras.held and Jobs.is_unfinished(job) and Sequences.ahead_of(job) or nil
  if job.state == 'waiting' and not obstacle and not facts.ahead then
    facts.alone, facts.suspects = job.extras.solo == 'host', Jobs.is_aside(job) and job.extras.suspects or nil
    facts.large_payload = (Job.need_of(job.extras) or {}).payload
    for id, member in pairs(Members.all()) do
      if Members.lease_left(id) >= 0 then
        facts.supervisors = facts.supervisors + 1
        if Members.serves(member, job.route) then reply[#reply + 1] = Members.report(id) end
      end
    end
  end
  reply[1] = cjson.encode(facts)
  return reply
end

-- queue_why ID
Functions.register('why', 'reads', function(arguments)
  local job = Jobs.require(arguments[1])
  return Why.reply(job, job.state == 'waiting' and Why.obstacle(job) or nil)
end)

return Why
