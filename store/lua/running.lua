-- Running jobs: the hash `running`, from a job's stamp to a ticket, a newline and its entry. A ticket is shared by
-- the jobs of one lane in one claim and says what they were charged, so that exactly that is released, once:
--   supervisor, worker, the claim's number, its time, the handler's cost, tokens and group, the route

local Running = {}

function Running.ticket(holder, number, terms)
  local definition = terms.definition
  return string.format('%s\t%d\t%d\t%d\t%d\t%s\t%s\n', holder, number, now, definition.cost, definition.tokens,
    definition.group or '', terms.route.name)
end

function Running.holder(supervisor, worker) return string.format('%s\t%d', supervisor, worker) end

-- The ticket at the start of a value. Its `length` includes the newline.
function Running.ticket_of(value)
  local holder, supervisor, worker, number, at, cost, tokens, group, route, after = string.match(value,
    '^(([^\t]*)\t(%d+))\t(%d+)\t(%d+)\t(%d+)\t(%d+)\t([^\t]*)\t([^\n]*)\n()')
  return {
    holder = holder, supervisor = supervisor, worker = tonumber(worker), number = tonumber(number), at = tonumber(at),
    cost = tonumber(cost), tokens = tonumber(tokens), group = given(group), route = Job.route(route),
    length = after - 1, text = string.sub(value, 1, after - 1),
  }
end

-- While it runs, a job's extras may also hold `also` (groups that its handler was put in after it started) and `ghost`
-- (it has been cancelled, and holds its limits until its process is gone).
function Running.parse(value, ticket)
  ticket = ticket or Running.ticket_of(value)
  local job = Job.parse(ticket.route, string.sub(value, ticket.length + 1))
  job.state, job.ticket = 'running', ticket
  return job
end

function Running.get(id)
  local value = redis.call('HGET', prefix .. 'running', Job.stamp_of(id))
  local job = value and Running.parse(value)
  return job and job.id == id and job or nil
end

function Running.rewrite(job)
  redis.call('HSET', prefix .. 'running', Job.stamp_of(job.id), job.ticket.text .. Job.entry(job))
end

-- Visits some running jobs, and returns the cursor for more or nothing at the end. The first cursor is ''.
function Running.scan(cursor, visit)
  local page = redis.call('HSCAN', prefix .. 'running', given(cursor) or '0', 'COUNT', 50)
  for i = 2, #page[2], 2 do visit(Running.parse(page[2][i])) end
  Call.spend(#page[2] / 2)
  return page[1] ~= '0' and page[1] or nil
end

function Running.accounts(job)
  local accounts = Accounts.for_route(job.route, job.ticket.group)
  for _, group in ipairs(job.extras.also or {}) do accounts[#accounts + 1] = Accounts.get('g' .. group) end
  return accounts
end

-- A limit that is added counts the jobs already running, even when it comes with a new group for their handler.
local function charge_new_groups(job)
  if job.route.step_group then return end
  for _, definition in ipairs(Policy.definitions(job.route.handler)) do
    local account = definition.group and Accounts.get('g' .. definition.group)
    for _, charged in ipairs(Running.accounts(job)) do
      if charged == account then account = nil end
    end
    if account then
      account.running, account.cost = account.running + 1, account.cost + (job.extras.cost or job.ticket.cost)
      job.extras.also = job.extras.also or {}
      table.insert(job.extras.also, definition.group)
      Running.rewrite(job)
    end
  end
end

Sweep.define('running', function(cursor) return Running.scan(cursor, charge_new_groups) end)
