-- A lane is the waiting jobs of one route, oldest first; jobs/lua/waiting.lua has their entries. Its row exists while
-- it has any. Whatever changes a lane touches it, and jobs/lua/placement.lua then makes it ready or parks it.

local Accounts = require('budgets/lua/accounts')
local Cache = require('store/lua/cache')
local CachedRows = require('store/lua/cached_rows')
local Call = require('store/lua/call')
local Hints = require('store/lua/hints')
local Hook = require('store/lua/hook')
local Job = require('jobs/lua/job')
local Reservations = require('budgets/lua/reservations')
local Waiting = require('jobs/lua/waiting')

local Lanes = {
  -- Gets a lane that is about to have its first jobs.
  opened = Hook.new(),
}
local touched -- the lanes that have changed since they were last placed, in order

local USUAL_FIELDS = CachedRows.USUAL_FIELDS

local LANES = CachedRows.define({
  letter = 'l',
  fields = {
    'name', -- of its route
    'head', -- the stamp of the oldest job
    'round', 'number', -- its turn; see jobs/lua/turns.lua
    'score', -- in its lane set, while it is ready
    'dated', -- see jobs/lua/ages.lua
    'owner', 'turns', -- see jobs/lua/turns.lua
    'cost', 'tokens', 'solo', 'due', -- what the head's extras say
    'parked_on', 'parked_as', -- the id of the account that holds it back, and its member of `parked`
    'parked_for_now', -- waiting will clear that obstacle: it is no pause, and no limit of 0
    'reservation_number', 'reserved_in', -- see budgets/lua/reservations.lua
    'skipped', -- a claim has left its head to another supervisor, so a new head needs a wake hint
    'offer_ends', -- see jobs/lua/handover.lua
    'need', -- of its head; see Job.need_of
  },
  -- Listing the usual keys spares Lua from growing the table.
  blank = function(tag)
    return { id = tag, tag = tag, stored = false, changed = false, touched = false, width = USUAL_FIELDS, name = nil,
      head = nil, round = nil }
  end,
  is_blank = function(lane) return not lane.name end,
})

-- Whoever sets a stored field calls `change` too. Touching the lane is enough for the usual ones.
Lanes.get_all, Lanes.change, Lanes.change_usual = LANES.get_all, LANES.change, LANES.change_usual

-- The lane's member of its set's order.
function Lanes.member(lane) return string.format('%011x%s%s', lane.number, lane.head, lane.tag) end

function LANES.loaded(lane)
  lane.route = Job.route(lane.name, lane.tag)
  lane.priority = lane.route.priority
  if lane.score then lane.ranked, lane.member = lane.number, Lanes.member(lane) end
end

Cache.opened.add(function() touched = {} end)

function Lanes.get(tag)
  local lane = LANES.get(tag)
  return lane.name and lane or nil
end

-- Lanes are placed in the order in which they were touched, which gives newcomers their turns.
function Lanes.touch(lane)
  if lane.touched then return end
  lane.touched, touched[#touched + 1], Call.steps = true, lane, Call.steps + 0.3
  if not lane.changed then LANES.change_usual(lane) end
end

-- Calls `place(lane)` for each lane that has been touched. Returns whether there was one.
function Lanes.place_touched(place)
  local count = 0
  while touched[count + 1] do
    count = count + 1
    touched[count].touched = false
    place(touched[count])
  end
  for i = count, 1, -1 do touched[i] = nil end
  return count > 0
end

local NO_EXTRAS = {}

-- With no member, the lane is empty.
local function set_head(lane, member)
  local stamp, extras = nil, NO_EXTRAS
  if member then
    local start = #lane.route.prefix
    stamp = string.sub(member, start + 1, start + Job.STAMP_LENGTH)
    if string.byte(member, start + Job.STAMP_LENGTH + 1) == Job.BRACE then
      extras = Job.extras_of(string.sub(member, start + 1))
    end
  end
  if lane.width ~= USUAL_FIELDS or extras ~= NO_EXTRAS then
    Reservations.drop(lane)
    if lane.skipped then Hints.wake() end
    lane.cost, lane.tokens, lane.solo, lane.due, lane.skipped = extras.cost, extras.tokens, extras.solo, extras.due, nil
    lane.need = Job.need_of(extras)
    LANES.change(lane)
  end
  if lane.dated then lane.dated = 'stale' end
  lane.head = stamp
  Lanes.touch(lane)
end

-- `members` are entries, oldest first, each after the route's prefix. `are_new` says that this call has stamped them.
function Lanes.add(route, members, are_new)
  local lane = LANES.get(route.tag)
  if not lane.name then
    lane.name, lane.route, lane.priority = route.name, route, route.priority
    Lanes.opened.run(lane)
  end
  Waiting.add(route, members)
  if lane.head then
    if are_new and not lane.changed then return end
    local stamp = string.sub(members[1], #route.prefix + 1, #route.prefix + Job.STAMP_LENGTH)
    if tonumber(stamp, 16) > tonumber(lane.head, 16) then return end
    if lane.member then Hints.wake() end
  end
  set_head(lane, members[1])
end

-- The job of a member of that lane.
function Lanes.job(lane, member)
  local job = Job.parse(lane.route, Waiting.entry(lane.route, member))
  job.state, job.member = 'waiting', member
  return job
end

function Lanes.find(id)
  local lane = Lanes.get(Job.tag_of(id))
  if not lane or not lane.head or Job.time_of(id) < Job.time_of(lane.head) then return nil end
  local member = Waiting.members(lane.route, Job.stamp_of(id), 1)[1]
  local job = member and Lanes.job(lane, member)
  return job and job.id == id and job or nil
end

-- The members of the lane's oldest jobs.
function Lanes.oldest(lane, count) return Waiting.members(lane.route, lane.head, count) end

function Lanes.count(lane) return Waiting.count(lane.route, lane.head) end

-- Removes the first `count` of the lane's `oldest` jobs, of which one more must have been asked for.
function Lanes.shift(lane, oldest, count)
  Waiting.remove_first(oldest, count)
  set_head(lane, oldest[count + 1])
end

function Lanes.remove(job)
  local lane = Lanes.get(job.route.tag)
  if Job.stamp_of(job.id) ~= lane.head then return Waiting.remove(lane.route, job.member) end
  if lane.member then Hints.wake() end
  Lanes.shift(lane, Lanes.oldest(lane, 2), 1)
end

-- For a lane that is empty, and neither ready nor parked.
function Lanes.close(lane) lane.name, lane.round, lane.number, lane.turns = nil, nil, nil, nil end

local function route_of_tag(tag) return LANES.get(tag).route end

Accounts.count_in_lanes.add(function(group, handlers) return Waiting.count_in_group(group, handlers, route_of_tag) end)

return Lanes
