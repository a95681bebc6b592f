-- Finds the groups that `queue status` shows. Keeping all groups in order of their use would tax every push and claim,
-- so this looks where the busy ones are: among the running jobs, and at even steps through the waiting ones. It then
-- adds any others, and so finds all of a few.

local Accounts = require('budgets/lua/accounts')
local Running = require('jobs/lua/running')
local Waiting = require('jobs/lua/waiting')

local BusyGroups = {}

local RUNNING_JOBS_READ = 200
local WAITING_JOBS_READ = 64

-- Returns the names of at least `count` groups, if there are so many, and of no more than three times that.
function BusyGroups.find(count)
  local names, running = {}, {}
  local function add(name, jobs)
    if name == '' then return end
    if not running[name] then names[#names + 1] = name end
    running[name] = (running[name] or 0) + (jobs or 0)
  end

  local cursor, read = '', 0
  repeat
    cursor = Running.scan_tickets(cursor, function(ticket)
      read = read + 1
      add(ticket.route.group or '', 1)
      add(ticket.route.provider_group or ticket.groups.own or '', 1)
    end)
  until not cursor or read >= RUNNING_JOBS_READ
  table.sort(names, function(a, b) return running[a] > running[b] end)
  for i = #names, count + 1, -1 do names[i], running[names[i]] = nil, nil end

  for _, member in ipairs(Waiting.sample(WAITING_JOBS_READ)) do add((Waiting.place_of(member))) end
  local member = Waiting.after('', 1)[1]
  while member and #names < count do
    local name = Waiting.place_of(member)
    add(name)
    member = Waiting.after(name .. '\t~', 1)[1]
  end
  -- Those that only have a pause, a rate's window or jobs that wait aside.
  for _, name in ipairs(Accounts.some_groups(count)) do
    if #names < 2 * count then add(name) end
  end
  return names
end

return BusyGroups
