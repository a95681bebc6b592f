-- Estimates the tokens of the jobs that wait on an account, for budgets/lua/pace.lua. Keeping the sum would cost every
-- push, and a row for every tenant. So this reads the front of one lane and a sample of the rest, which is exact for
-- a few jobs. It saves none of the call's changes, as that would alter counts between two tests of one job.

local Call = require('store/lua/call')
local Job = require('jobs/lua/job')
local Lanes = require('jobs/lua/lanes')
local Limits = require('budgets/lua/limits')
local Pace = require('budgets/lua/pace')
local Waiting = require('jobs/lua/waiting')

local WaitingTokens = {}

local JOBS_READ = 100 -- of the lane, and again of the rest

local function tokens_of(route, member)
  if route.tokens_class == '+' then return Job.extras_of(Waiting.entry(route, member)).tokens or 0 end
  local definition = route.tokens_class == 'h' and Limits.definitions(route.handler)[1]
  return definition and definition.tokens or 0
end

local function waits_on(account, route)
  if route.queue_account == account.id or route.group_account == account.id then return true end
  if account.kind ~= 'g' then return false end
  if route.provider_group then return route.provider_group == account.name end
  return Limits.handlers_in(account.name).by_name[route.handler]
end

-- The mean tokens of a sample of the account's `count` jobs, without those that are `known`; nil if it met none.
local function sampled_mean(account, route, count, known)
  local is_own = route.group_account == account.id and not Limits.handlers_in(account.name)[1]
  if not is_own and count * JOBS_READ < Call.meta.waiting then return nil end
  local members, tokens, met = Waiting.scattered(is_own and account.name .. '\t' or '', JOBS_READ), 0, 0
  for _, member in ipairs(members) do
    local lane = not known[member] and Lanes.get((select(2, Waiting.place_of(member))))
    if lane and waits_on(account, lane.route) then tokens, met = tokens + tokens_of(lane.route, member), met + 1 end
  end
  Call.spend(#members / 2)
  return met > 0 and tokens / met or nil
end

-- `route` is that of a lane, or lane set, that waits on the account, and `count` is how many jobs do in all.
function WaitingTokens.estimate(account, route, count)
  if Call.is_spent() then return nil end
  local lane = route.tag and Lanes.get(route.tag)
  local front, known, tokens = lane and lane.head and Waiting.saved_members(route, lane.head, JOBS_READ) or {}, {}, 0
  for _, member in ipairs(front) do tokens, known[member] = tokens + tokens_of(route, member), true end
  Call.spend(#front / 5)
  if #front >= count then return tokens end
  local mean = sampled_mean(account, route, count, known) or front[1] and tokens / #front
  return mean and tokens + (count - #front) * mean
end

Pace.estimate_tokens.add(WaitingTokens.estimate)

return WaitingTokens
