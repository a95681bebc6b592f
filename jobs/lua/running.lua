-- Running jobs: the hash `running`, from a job's stamp to a ticket, a newline and its entry. The jobs of one lane in
-- one claim share a ticket. It says what they were charged, so that exactly that is released, once:
--   supervisor, worker, the claim's number, its steady time, the handler's cost, tokens and groups, the route
-- The groups are the claimant's own, which may be empty, and then each other one after a byte of value 1.
-- A running job's extras may also hold
--   also       groups that its handler was put in after the job started
--   progress   see jobs/lua/progress.lua
--   ghost      the job has been cancelled, and holds its limits until its process is gone. The index `ghosts` has these

local Accounts = require('budgets/lua/accounts')
local Cache = require('store/lua/cache')
local Call = require('store/lua/call')
local Clock = require('store/lua/clock')
local Db = require('store/lua/db')
local Hashes = require('store/lua/hashes')
local Index = require('store/lua/index')
local Job = require('jobs/lua/job')
local Phases = require('store/lua/phases')
local Workers = require('jobs/lua/workers')

local Running = {}

local cached -- { tickets, entries, count }: by stamp, for some of the running jobs
local started -- stamp, value, ...: for the jobs that this call has yet to write

local CANCELLED_A_HEARTBEAT = 200
local MAX_CACHED = 8192
local STAMP_LENGTH = Job.STAMP_LENGTH

Cache.opened.add(function()
  cached, started = Cache.table(Running), nil
  if not cached.count then cached.tickets, cached.entries, cached.count = {}, {}, 0 end
end)

local function save()
  if started then Db.write_all('HSET', 'running', started) end
  started = nil
end

Phases.save.add(save)

local groups_in = Cache.memo(function(text)
  local groups = { own = string.match(text, '^[^\1]+') }
  for group in string.gmatch(text, '[^\1]+') do groups[#groups + 1] = group end
  return groups
end)

-- What all tickets of a claim share, as their metatable. Its `start` is their text up to the route.
local function shared_by(claim, needs)
  local definition, worker = needs.definition, claim.worker
  local groups = definition.group or ''
  for _, group in ipairs(needs.groups) do
    if group ~= definition.group then groups = groups .. '\1' .. group end
  end
  local shared = {
    worker = worker, supervisor = claim.supervisor, number = claim.number, at = Clock.steady, cost = definition.cost,
    tokens = definition.tokens, groups = groups_in(groups),
    start = string.format('%s\t%d\t%d\t%d\t%d\t%s\t', worker.id, claim.number, Clock.steady, definition.cost,
      definition.tokens, groups),
  }
  shared.__index = shared
  return shared
end

-- Adds the first so many entries, and clears them from the list. The caller counts them.
function Running.start(claim, needs, entries, count)
  claim.ticket, started = claim.ticket or shared_by(claim, needs), started or {}
  local ticket = setmetatable({ route = needs.route, accounts = needs.accounts }, claim.ticket)
  local start, name, fields, last, sub = ticket.start, needs.route.name, started, #started, string.sub
  local tickets = cached.count < MAX_CACHED and cached.tickets
  for i = 1, count do
    local entry = entries[i]
    local stamp = sub(entry, 1, STAMP_LENGTH)
    fields[last + 2 * i - 1], fields[last + 2 * i], entries[i] = stamp, start .. name .. '\n' .. entry, nil
    if tickets then tickets[stamp], cached.entries[stamp] = ticket, entry end
  end
  if tickets then cached.count = cached.count + count end
end

-- The ticket and the entry in a value of the hash.
local function split(value)
  local start, supervisor, worker, number, at, cost, tokens, groups, route, after = string.match(value,
    '^(([^\t]*)\t(%d+)\t(%d+)\t(%d+)\t(%d+)\t(%d+)\t([^\t]*)\t)([^\n]*)\n()')
  return {
    worker = Workers.get(supervisor, tonumber(worker)), supervisor = supervisor, number = tonumber(number),
    at = tonumber(at), cost = tonumber(cost), tokens = tonumber(tokens), groups = groups_in(groups), start = start,
    route = Job.route(route),
  }, string.sub(value, after)
end

-- The ticket and the entry of the running job with that stamp, if there is one.
function Running.look_up(stamp)
  local ticket = cached.tickets[stamp]
  if ticket then return ticket, cached.entries[stamp] end
  save()
  local value = Db.read('HGET', 'running', stamp)
  if value then return split(value) end
end

function Running.job(ticket, entry)
  local job = Job.parse(ticket.route, entry)
  job.state, job.ticket, job.is_cancelled = 'running', ticket, job.extras.ghost
  return job
end

function Running.get(id)
  local ticket, entry = Running.look_up(Job.stamp_of(id))
  return ticket and ticket.route.tag == Job.tag_of(id) and Running.job(ticket, entry) or nil
end

function Running.rewrite(job)
  local stamp, ticket, entry = Job.stamp_of(job.id), job.ticket, Job.entry(job)
  if cached.tickets[stamp] then cached.entries[stamp] = entry end
  save()
  Db.write('HSET', 'running', stamp, ticket.start .. ticket.route.name .. '\n' .. entry)
end

-- Deletes the jobs with those stamps, and does nothing else.
function Running.delete(stamps)
  local tickets, entries, count = cached.tickets, cached.entries, cached.count
  for i = 1, #stamps do
    local stamp = stamps[i]
    if tickets[stamp] then tickets[stamp], entries[stamp], count = nil, nil, count - 1 end
  end
  cached.count = count
  save()
  Db.write_all('HDEL', 'running', stamps)
end

-- From now on the job only holds its limits. The caller's `job` is left as it was.
function Running.cancel(job)
  job.extras.ghost = true
  Running.rewrite(job)
  job.extras.ghost, Call.meta.running = nil, Call.meta.running - 1
  Index.add('ghosts', job.ticket.supervisor .. '\t' .. job.id)
end

-- The ids of some cancelled jobs whose processes the supervisor has yet to end.
function Running.cancelled_on(supervisor)
  local ids = Index.after('ghosts', '', CANCELLED_A_HEARTBEAT, supervisor .. '\t')
  for i, member in ipairs(ids) do ids[i] = string.sub(member, #supervisor + 2) end
  return ids
end

function Running.remove(job)
  local ticket = job.ticket
  Running.delete({ Job.stamp_of(job.id) })
  Workers.hold(ticket.worker, -1)
  if job.is_cancelled then
    Index.remove('ghosts', ticket.supervisor .. '\t' .. job.id)
  else
    Call.meta.running = Call.meta.running - 1
  end
end

-- Calls `visit(ticket, entry)` for some running jobs, and returns the cursor for more or nothing at the end. The first
-- cursor is ''.
function Running.scan_tickets(cursor, visit)
  save()
  local page, rest = Hashes.page('running', cursor, 50)
  for i = 2, #page, 2 do visit(split(page[i])) end
  Call.spend(#page / 2)
  return rest
end

-- The same with `visit(job)`.
function Running.scan(cursor, visit)
  return Running.scan_tickets(cursor, function(ticket, entry) visit(Running.job(ticket, entry)) end)
end

-- The accounts that the ticket's jobs were charged to.
function Running.charged(ticket) return ticket.accounts or Accounts.for_route(ticket.route, ticket.groups) end

-- The accounts that the job holds. Also returns how many of them, from the first, its claim charged.
function Running.accounts(job)
  local accounts = { unpack((Running.charged(job.ticket))) }
  local charged = #accounts
  for _, group in ipairs(job.extras.also or {}) do accounts[#accounts + 1] = Accounts.get('g' .. group) end
  return accounts, charged
end

return Running
