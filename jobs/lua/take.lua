-- Takes jobs from the head of a lane for a claim, and charges their accounts.
--
-- A claim is { request, supervisor, worker, number, parts }, with a worker of jobs/lua/workers.lua. It gathers
--   parts     each job's entry, followed by its payload if that is a blob, and by what features add
--   batches   for each lane taken from: { count, tag, queue, handler, group, limited }
--   taken     how many jobs; `bytes` is the size of their large parts
--   again     a job was taken out of the way, so another claim may find more

local Accounts = require('budgets/lua/accounts')
local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Handover = require('jobs/lua/handover')
local Hooks = require('jobs/lua/hooks')
local Job = require('jobs/lua/job')
local LaneSets = require('jobs/lua/lane_sets')
local Lanes = require('jobs/lua/lanes')
local Running = require('jobs/lua/running')
local Select = require('jobs/lua/select')
local Turns = require('jobs/lua/turns')
local Window = require('budgets/lua/window')

local Take = {}

local STAMP_LENGTH, NEWLINE = Job.STAMP_LENGTH, Job.NEWLINE
local BYTES_A_CLAIM = 2 * 2 ^ 20

function Take.has_room(claim) return claim.bytes < BYTES_A_CLAIM and not Call.is_spent() end

-- Adds a job that has extras to the claim. Else returns false, and what a feature wants done with the job instead.
local function add_with_extras(claim, lane, entry, extras, cost, is_first)
  if not is_first and (extras.solo or claim.bytes + (extras.blob or 0) > BYTES_A_CLAIM or Call.is_spent()) then
    return false
  end
  local id, parts = Job.stamp_of(entry) .. lane.tag, claim.parts
  local instead = Hooks.may_start.first(extras, cost, claim, id)
  if instead then return false, instead end
  parts[#parts + 1] = entry
  if extras.blob then parts[#parts + 1], claim.bytes = Db.read('HGET', 'blobs', id), claim.bytes + extras.blob end
  Hooks.started.run(extras, cost, claim, id)
  return true
end

local entries = {} -- of the jobs that are being taken

-- Adds the first of `members` that fit to the claim, and to `entries`. Limits admit the first.
-- Returns how many, their cost and their tokens, and what a feature wants done with the next job.
local function add_members(claim, lane, definition, members, max, spare_cost, spare_tokens, until_time)
  local parts, byte, sub, start, cost, tokens = claim.parts, string.byte, string.sub, #lane.route.prefix + 1, 0, 0
  if #members < max then max = #members end
  for i = 1, max do
    local entry, job_cost, job_tokens, extras = sub(members[i], start), definition.cost, definition.tokens, nil
    if byte(entry, STAMP_LENGTH + 1) ~= NEWLINE then
      extras = Job.extras_of(entry)
      job_cost, job_tokens = extras.cost or job_cost, extras.tokens or job_tokens
    end
    if i > 1 and (cost + job_cost > spare_cost or tokens + job_tokens > spare_tokens
        or until_time and Job.time_of(entry) > until_time) then
      return i - 1, cost, tokens
    end
    if extras then
      local added, instead = add_with_extras(claim, lane, entry, extras, job_cost, i == 1)
      if not added then return i - 1, cost, tokens, instead end
    else
      parts[#parts + 1] = entry
    end
    entries[i], cost, tokens = entry, cost + job_cost, tokens + job_tokens
  end
  return max, cost, tokens
end

-- Returns whether the jobs hold a concurrency limit or a cost budget.
local function charge(needs, lane, claimant, count, cost, tokens)
  local route, accounts = needs.route, needs.accounts
  local has_own_limit = route.limit or route.step_limit
  local limited = has_own_limit
  for i = 1, #accounts do
    local account = accounts[i]
    local limits = account.limits
    Accounts.charge(account, count, cost)
    if limits.has_rates or account.windows then Window.record(account, limits.rates, count, tokens) end
    if limits.any or has_own_limit or account.taken_from then Handover.note_take(account, lane, claimant) end
    limited = limited or limits.limit or limits.budget
  end
  return limited and true
end

-- Takes up to `max` jobs, within the room that Requirements.room has just found.
function Take.from_lane(claim, lane, needs, max, slots, spare_cost, spare_tokens)
  local route, set = lane.route, LaneSets.of(lane.route)
  if slots < max then max = slots end
  -- Lanes share what there is, so that a large batch is no way round taking turns.
  max = (max <= set.ready or lane.solo or lane.reservation_number) and 1 or math.ceil(max / set.ready)
  local members = Lanes.oldest(lane, max + 1)
  local count, cost, tokens, instead = add_members(claim, lane, needs.definition, members, max, spare_cost,
    spare_tokens, max > 1 and Select.oldest_sibling(set, lane))
  Call.steps = Call.steps + 0.6
  if count == 0 then
    claim.again = true
    Call.spend(5)
    return instead(Lanes.job(lane, members[1]))
  end

  Running.start(claim, needs, entries, count)
  Accounts.count_waiting(route, -count)
  claim.taken = claim.taken + count
  claim.batches[#claim.batches + 1] = { count = count, tag = lane.tag, queue = route.queue, handler = route.handler,
    group = needs.owner.kind == 'g' and needs.owner.name or nil,
    limited = charge(needs, lane, claim.request, count, cost, tokens) }
  Turns.served(lane, set.queue)
  Lanes.shift(lane, members, count)
end

return Take
