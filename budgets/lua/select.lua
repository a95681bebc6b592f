-- Finds the jobs that may start, in order, and on the way parks, sets aside and reserves for those that may not.
--
-- A claimant is { offers, queues, offset, reserves, idle }. `offers` maps the handlers that it can run to its
-- definitions of them. `queues` is those that it serves, in order; without it, it serves all in turn, from `offset`.
-- Only with `reserves` does a job that it meets reserve in a budget that the job's whole set shares.
-- When a call runs out of steps, `claimant.again` is the offset to ask with next.

local Select = {}

local function set_aside_heads(lane)
  local entries, count = Lanes.oldest(lane, 33), 0
  for i = 1, math.min(#entries, 32) do
    local job = Job.parse(lane.route, entries[i])
    if not Terms.oversized_for_all(lane.route, job.extras) then break end
    Records.put(job, 'waiting')
    Accounts.count_deferral('cost_exceeds_budget')
    count = i
  end
  Call.spend(2 * count)
  if count > 0 then Lanes.shift(lane, count, entries[count + 1]) end
  return count > 0
end

local function note_refusal(terms, obstacle, claimant)
  Terms.wait_for(terms, obstacle)
  if claimant.idle and obstacle.kind ~= 'closed' then obstacle.account.contended_at = now end
end

-- A job's turn has not come while an earlier one that could start needs the same account.
local function reserve_if_due(lane, terms, obstacle, claimant)
  local account = obstacle.account
  if obstacle.kind == 'short' and not claimant.needed[account] and not Reservations.holds(lane, account)
    and not Reservations.ahead_of(lane, account, claimant) and Policy.served(lane.route) then
    Reservations.make(lane, terms, account)
    Lanes.file(lane)
  end
end

-- Looks at the lane whose turn it is in a set. Returns 'start' and its terms if its head may start, 'again' if the set
-- has changed, 'skip' if only another supervisor's definition of the handler lets it through, or nothing if none of the
-- set may start.
local function examine(lane, claimant)
  local terms = Terms.of(lane.route, claimant.offers[lane.route.handler], lane, lane)
  local obstacle = Terms.set_closed(terms) or Terms.set_full(terms)
  if obstacle then return note_refusal(terms, obstacle, claimant) end

  Turns.join(lane, terms.owner)
  if lane.score ~= Sets.score(lane, Turns.of(lane)) then
    Call.spend(3)
    Lanes.file(lane)
    return 'again'
  end
  if Terms.oversized(terms) and set_aside_heads(lane) then return 'again' end

  obstacle = Terms.lane_obstacle(terms)
  if obstacle then
    local common = Lanes.obstacle(lane)
    if not common then
      note_refusal(terms, obstacle, claimant)
      return 'skip'
    end
    if claimant.idle then obstacle.account.contended_at = now end
    reserve_if_due(lane, terms, obstacle, claimant)
    Lanes.park(lane, common)
    Call.spend(5)
    return 'again'
  end
  if Terms.oversized(terms) then return 'skip' end

  obstacle = Terms.set_short(terms)
  if not obstacle then return 'start', terms end
  if claimant.reserves then reserve_if_due(lane, terms, obstacle, claimant) end
  return note_refusal(terms, obstacle, claimant)
end

local function goes_later(a, b)
  if a.score ~= b.score then return a.score > b.score end
  local a_served, b_served = Turns.last_served(a.lane), Turns.last_served(b.lane)
  if a_served ~= b_served then return a_served > b_served end
  return Job.time_of(a.head) > Job.time_of(b.head)
end

-- Skipping changes nothing, so every claim would pay for it again.
local MOST_SKIPPED = 16

-- The set's first ready lane past those that were skipped.
local function place_in(set, skipped)
  if skipped >= set.ready or skipped > MOST_SKIPPED then return nil end
  local head, score = Sets.top(set)
  if skipped > 0 then head, score = unpack(Sets.ready_lanes(set, skipped, skipped)) end
  return { set = set, skipped = skipped, head = head, score = tonumber(score), lane = Lanes.get(Job.tag_of(head)) }
end

-- Keeps `line` sorted with the place that goes first at its end.
local function line_up(line, place)
  if not place then return end
  local low, high = 1, #line + 1
  while low < high do
    local middle = math.floor((low + high) / 2)
    if goes_later(line[middle], place) then low = middle + 1 else high = middle end
  end
  table.insert(line, low, place)
end

-- Calls `visit(lane, terms)` for the first job that may start in each set of the queue, until it returns true.
function Select.in_queue(queue, claimant, visit)
  Lanes.settle()
  claimant.needed = claimant.needed or {}
  local line = {}
  for _, set in pairs(Sets.in_queue(queue)) do
    if set and claimant.offers[set.route.handler] then line_up(line, place_in(set, 0)) end
  end
  while line[1] do
    local place = table.remove(line)
    local lane, verdict, terms = place.lane, 'again', nil
    if lane.filed == place.head then verdict, terms = examine(lane, claimant) end
    if verdict == 'start' then
      if visit(lane, terms) then return true end
      for _, account in ipairs(terms.accounts) do claimant.needed[account] = true end
    elseif verdict == 'skip' then
      lane.skipped = true
      line_up(line, place_in(place.set, place.skipped + 1))
    elseif verdict == 'again' then
      if Call.spent() then
        claimant.again = claimant.offset or 0
        return true
      end
      Lanes.settle()
      -- A lane that has moved forward may now be among those that were skipped.
      line_up(line, place_in(place.set, lane.filed and lane.score < place.score and 0 or place.skipped))
    end
  end
  return false
end

-- Moves the set's first lane out of the way if waiting would not let its head start. Returns whether it did.
local function shelve_first(set, definition)
  local lane = Lanes.get(Job.tag_of((Sets.top(set))))
  if Terms.oversized(Terms.of(lane.route, definition, lane, lane)) and set_aside_heads(lane) then return true end
  local obstacle = Lanes.obstacle(lane)
  if not obstacle or obstacle.kind ~= 'closed' then return false end
  Lanes.park(lane, obstacle)
  Call.spend(5)
  return true
end

-- A claim does not look into a set that is full, so its ready lanes may hold only jobs that are barred. This shelves
-- them, up to the first that is not.
function Select.shelve_barred(queue, offers)
  for _, set in pairs(Sets.in_queue(queue)) do
    local definition = set and offers[set.route.handler]
    while definition and set.ready > 0 and not Call.spent() and shelve_first(set, definition) do Lanes.settle() end
  end
end

local QUEUES_A_CALL = 64

-- Calls `look(queue)` for each of the claimant's queues that may have work, until it returns true.
function Select.queues(claimant, look)
  local queues, offset = claimant.queues, claimant.offset or 0
  if queues then
    claimant.serves = {}
    for _, queue in ipairs(queues) do claimant.serves[queue] = true end
    queues = { unpack(queues, offset + 1, math.min(#queues, offset + QUEUES_A_CALL)) }
  else
    Lanes.settle()
    Sets.list_queues()
    queues = redis.call('ZRANGE', prefix .. 'active', offset, offset + QUEUES_A_CALL - 1)
  end
  for _, queue in ipairs(queues) do
    if look(queue) then return true end
  end
  if #queues == QUEUES_A_CALL then claimant.again = offset + QUEUES_A_CALL end
  return false
end

function Select.anywhere(claimant, visit)
  return Select.queues(claimant, function(queue) return Select.in_queue(queue, claimant, visit) end)
end

-- When the oldest job was pushed that has this lane's group, handler and turn but waits in another lane.
function Select.next_of_kin(lane)
  local own, oldest = Sets.of(lane.route), nil
  for _, set in pairs(Sets.in_queue(lane.route.queue)) do
    if set and set.route.handler == lane.route.handler and set.ready > (set == own and 1 or 0) then
      local head, score = Sets.top(set)
      if set == own then head, score = unpack(Sets.ready_lanes(set, 1, 1)) end
      if tonumber(score) == lane.score then oldest = math.min(oldest or NEVER, Job.time_of(head)) end
    end
  end
  return oldest
end
