-- Which job of a queue has waited longest. The sorted set `heads:QUEUE` has lanes' tags, by when their heads began to
-- wait. A new lane that goes to the back is left out until it is the first of its set, since all that are ahead of it
-- have waited longer. So a tenant's only job costs nothing here.
-- A lane's `dated` is true while it is listed, or 'stale' if it has had a new head since.

local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Index = require('store/lua/index')
local LaneSets = require('jobs/lua/lane_sets')
local Lanes = require('jobs/lua/lanes')

local Ages = {}

local function since(lane) return lane.due or math.floor(tonumber(lane.head, 16) / 1000) end

local function list(lane)
  if lane.dated == true then return end
  lane.dated = true
  Lanes.change_usual(lane)
  Db.write('ZADD', lane.route.heads_key, string.format('%d', since(lane)), lane.tag)
end

LaneSets.leads.add(list)

-- For a lane that has been placed. `is_last` says that it is new, and behind all others of its priority.
function Ages.note(set, lane, is_last)
  local is_covered = is_last and set.ready > 0 and LaneSets.top_priority(set) == lane.priority
  if not is_covered or since(lane) < Call.now then list(lane) end
end

function Ages.forget(lane)
  if not lane.dated then return end
  lane.dated = nil
  Db.write('ZREM', lane.route.heads_key, lane.tag)
end

-- The tags of so many lanes, whose heads have waited longest.
function Ages.oldest_lanes(queue, count) return Db.read('ZRANGE', 'heads:' .. queue, 0, count - 1) end

-- Since when the queue's oldest job has waited; NEVER if it has none.
function Ages.earliest(queue) return Index.earliest('heads:' .. queue) end

return Ages
