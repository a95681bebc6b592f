-- Tells when a job that needs room in two accounts may never find both open at once: each time its group or its queue
-- frees a slot, its provider is full, and a job that does not need that provider takes the slot.
-- Accounts go from narrow to wide: a job's own group, its queue, the rest. Such a job keeps a slot in a narrow one
-- while it waits for a wider, and not the other way round, as that would idle more.

local Accounts = require('budgets/lua/accounts')
local Lanes = require('jobs/lua/lanes')
local Limiter = require('budgets/lua/limiter')
local Limits = require('budgets/lua/limits')
local Requirements = require('budgets/lua/requirements')

local Crowding = {}

local WIDEST = 3

local function width_of(route, account)
  return account.id == route.group_account and 1 or account.kind == 'q' and 2 or WIDEST
end

function Crowding.is_widest(route, account) return width_of(route, account) == WIDEST end

local function accounts_of(route)
  return route.accounts or Accounts.for_route(route, Limits.groups_of(route.handler))
end

local function takes_from(lane, account)
  for _, each in ipairs(lane and accounts_of(lane.route) or {}) do
    if each == account then return true end
  end
  return false
end

-- For an account that lacks room: whether it last went to a job that lacks one of the lane's wider limits. With
-- `is_missing_turn`, that limit must also have a slot for the lane right now.
function Crowding.is_outrun(lane, account, is_missing_turn)
  local route, last = lane.route, account.taken_from
  local width = last and last ~= lane.tag and width_of(route, account) or WIDEST
  for _, each in ipairs(width < WIDEST and accounts_of(route) or {}) do
    if Limits.of(each).any and width_of(route, each) > width and not takes_from(Lanes.get(last), each)
      and (not is_missing_turn or Limiter.slots(each, route, lane, lane.tokens) > 0) then
      return true
    end
  end
  return false
end

-- What stops the job, if it has room in that account and all as narrow, and need only wait for a wider one.
function Crowding.wider_obstacle(needs, account)
  local route, width = needs.route, width_of(needs.route, account)
  if route.limit and needs.owner.running >= route.limit then return nil end
  for i, each in ipairs(needs.accounts) do
    if width_of(route, each) <= width and not Requirements.room(needs, i, i) then return nil end
  end
  local obstacle = Requirements.obstacle(needs, 'any')
  local will_clear = obstacle and (obstacle.kind == 'full' or obstacle.kind == 'short')
  return will_clear and width_of(route, obstacle.account) > width and obstacle or nil
end

return Crowding
