-- After the policies, the pools, a limit or a pause have changed, sweeps look again at what was decided before.

local Accounts = require('budgets/lua/accounts')
local Call = require('store/lua/call')
local Hints = require('store/lua/hints')
local Index = require('store/lua/index')
local Jobs = require('jobs/lua/jobs')
local Lanes = require('jobs/lua/lanes')
local Limits = require('budgets/lua/limits')
local Parking = require('jobs/lua/parking')
local Policy = require('fleet/lua/policy')
local Records = require('jobs/lua/records')
local Regroup = require('budgets/lua/regroup')
local Requirements = require('budgets/lua/requirements')
local Reservations = require('budgets/lua/reservations')
local Running = require('jobs/lua/running')
local Sizes = require('jobs/lua/sizes')
local Sweep = require('store/lua/sweep')

local Reconsider = {}

-- A limit that is added counts the jobs already running, even when it comes with a new group for their handler.
local function charge_new_groups(job)
  if job.route.provider_group then return end
  local held = {}
  for _, account in ipairs((Running.accounts(job))) do held[account.id] = true end
  for _, group in ipairs(Limits.groups_of(job.route.handler)) do
    if not held['g' .. group] then
      local account = Accounts.get('g' .. group)
      Accounts.charge(account, 1, job.extras.cost or job.ticket.cost)
      job.extras.also = job.extras.also or {}
      table.insert(job.extras.also, group)
      Running.rewrite(job)
    end
  end
end

Sweep.define('running', 1, function(cursor) return Running.scan(cursor, charge_new_groups) end)

Sweep.define_over_index('reserved', 2, function(tag)
  local lane = Lanes.get(tag)
  if not Reservations.are_live(lane) then Reservations.drop(lane) end
  Lanes.change(lane)
  Lanes.touch(lane)
end)

Sweep.define_over_index('queues', 3, function(name)
  Accounts.open_up(Accounts.get('q' .. name))
  Call.spend(4) -- for ranking the queue, as the call ends
end)

Sweep.define_over_index('parked', 4, function(member) Lanes.touch(Parking.lane_of(member)) end)

Sweep.define_over_index('index:waiting', 5, function(id)
  local job = Records.get(id)
  Call.spend(2)
  if Sizes.keeps_aside(job) or Requirements.is_oversized_for_all(job.route, job.extras) then return end
  Jobs.return_to_lane(job)
end)

-- A job that can no longer start must give up its reservations.
function Reconsider.reservations() Sweep.start('reserved') end

local function has_ceiling_on_size(limits)
  for _, rate in ipairs(limits.rates) do
    if rate.of == 'token_rate' then return true end
  end
  return limits.budget ~= nil
end

-- One account has other limits than `before`. An application may change thousands in a row, so a sweep starts only if
-- it could find something.
function Reconsider.account(account, before)
  Accounts.open_up(account)
  if Index.after('reserved', '', 1)[1] then Sweep.ask_for('reserved') end
  if has_ceiling_on_size(before) and Index.after('index:waiting', '', 1)[1]
    and (account.kind == 'q' and account.waiting or Accounts.waiting_in_group(account)) > 0 then
    Sweep.ask_for('index:waiting')
  end
end

-- Until the running jobs are counted in their handlers' new groups, those groups' usage reads too low.
function Reconsider.is_recounting() return Sweep.is_under_way('running') end

Policy.changed.add(function(before)
  local changed, regrouped = Regroup.apply(before)
  if not changed then return Reconsider.reservations() end
  Sweep.start('reserved', 'queues', 'parked', 'index:waiting', regrouped and 'running' or nil)
  -- The retention may have changed too.
  Hints.due(Call.now)
end)

return Reconsider
