-- Walks an index that is made of sections, in each of which the members follow their stamps, and leaps over those that
-- are too early or too late. A walk has
--   key         of the index                 pattern    captures a member's section and its stamp
--   start       what its members begin with  newest     it goes backwards
--   from, to    the stamps wanted, as numbers
-- A position lies between two members. The first is ''.

local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Job = require('jobs/lua/job')

local Sections = {}

local MEMBERS_A_READ = 32

-- The position after all that starts with that text.
function Sections.past(walk, text) return walk.newest and text or text .. '~' end

local function members_after(walk, position)
  local low, high, from = '(' .. walk.start, '(' .. walk.start .. '\255', position ~= '' and '(' .. position
  if walk.newest then return Db.read('ZREVRANGEBYLEX', walk.key, from or high, low, 'LIMIT', 0, MEMBERS_A_READ) end
  return Db.read('ZRANGEBYLEX', walk.key, from or low, high, 'LIMIT', 0, MEMBERS_A_READ)
end

local function position_after(walk, section, stamp)
  local time = Job.time_of(stamp)
  if time < walk.from then return walk.newest and section or section .. Job.stamp_at(walk.from) end
  if time > walk.to then return section .. (walk.newest and Job.stamp_at(walk.to) or '') .. '~' end
  return Sections.past(walk, section .. stamp)
end

-- Calls `take(member, section)` for some members that are in time, until that returns true. Returns the position to go
-- on from, or nothing at the end.
function Sections.read(walk, position, take)
  local members, section, stamp = members_after(walk, position), nil, nil
  Call.spend(1 + #members / 8)
  for _, member in ipairs(members) do
    section, stamp = string.match(member, walk.pattern)
    local time = tonumber(stamp, 16)
    if time >= walk.from and time <= walk.to and take(member, section) then
      return position_after(walk, section, stamp)
    end
  end
  return members[MEMBERS_A_READ] and position_after(walk, section, stamp) or nil
end

return Sections
