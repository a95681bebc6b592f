-- The sorted set `waiting`, which has the entries of all lanes, so that a tenant needs no key of its own. A member is
-- its route's `prefix` and then its entry. So a group's jobs lie together, and within them each lane's, oldest first.
-- A call's changes are gathered, to be written in one command of each kind.

local Cache = require('store/lua/cache')
local Db = require('store/lua/db')
local Index = require('store/lua/index')
local Job = require('jobs/lua/job')
local Phases = require('store/lua/phases')
local Text = require('store/lua/text')

local Waiting = {
  MEMBER_PATTERN = '^([^\t]*\t...............)(.............)', -- a prefix and a stamp, for jobs/lua/sections.lua
}
local GOLDEN_RATIO = (1 + 5 ^ 0.5) / 2

local added -- '0' and a member, for each
local removed
local outdated -- the routes for which Redis does not have the right entries from their lanes' heads on

local function forget() added, removed, outdated = nil, nil, nil end

Cache.opened.add(forget)

local function save()
  if added then Db.write_all('ZADD', 'waiting', added) end
  if removed then Db.write_all('ZREM', 'waiting', removed) end
  forget()
end

Phases.save.add(save)

-- For whoever reads the set by itself.
Waiting.save = save

local function outdate(route)
  outdated = outdated or {}
  outdated[route] = true
end

function Waiting.add(route, members)
  if removed then save() end
  added = added or {}
  local list, count = added, #added
  for i = 1, #members do list[count + 2 * i - 1], list[count + 2 * i] = '0', members[i] end
  outdate(route)
end

-- Removes the first so many of these members, which were the first of their lane.
function Waiting.remove_first(members, count)
  removed = removed or {}
  local list, before = removed, #removed
  for i = 1, count do list[before + i] = members[i] end
end

function Waiting.remove(route, member)
  Waiting.remove_first({ member }, 1)
  outdate(route)
end

-- Up to `count` members of the route's lane, from the one with that stamp on. They may miss this call's changes.
function Waiting.saved_members(route, stamp, count)
  local prefix = route.prefix
  return Db.read('ZRANGEBYLEX', 'waiting', '[' .. prefix .. stamp, '(' .. prefix .. '~', 'LIMIT', '0',
    Text.number(count))
end

-- The same with those changes.
function Waiting.members(route, stamp, count)
  if outdated and outdated[route] then save() end
  return Waiting.saved_members(route, stamp, count)
end

function Waiting.entry(route, member) return string.sub(member, #route.prefix + 1) end

-- How many jobs the route's lane has from one stamp up to another, or to its end.
function Waiting.count(route, from, to)
  if outdated and outdated[route] then save() end
  return Db.read('ZLEXCOUNT', 'waiting', '[' .. route.prefix .. from, '(' .. route.prefix .. (to or '~'))
end

-- Up to `count` members of any lanes past that position, which is a member or the start of one.
function Waiting.after(position, count)
  save()
  return Index.after('waiting', position, count)
end

-- The rest read across lanes too, but may miss this call's changes.

-- A member's group, which may be '', and its lane's tag.
function Waiting.place_of(member)
  local tab = string.find(member, '\t', 1, true)
  return string.sub(member, 1, tab - 1), string.sub(member, tab + 1, tab + Job.ID_LENGTH - Job.STAMP_LENGTH)
end

-- The first member of the group, or its first past that position.
function Waiting.first_in_group(group, position) return Index.after('waiting', position or '', 1, group .. '\t')[1] end

-- How many members start with that text, which is a group and a tab, and perhaps a tag.
function Waiting.count_under(start) return Db.read('ZLEXCOUNT', 'waiting', '(' .. start, '(' .. start .. '~') end

-- Of the `total` members after the first `before`, one from each of `count` equal stretches, or all if there are no
-- more. `how_far(i)` says where in its stretch, from 0 to 1.
local function one_a_stretch(before, total, count, how_far)
  if total <= count then return total > 0 and Db.read('ZRANGE', 'waiting', before, before + total - 1) or {} end
  local members = {}
  for i = 1, count do
    local place = before + math.floor((i - 1 + how_far(i)) * total / count)
    members[i] = Db.read('ZRANGE', 'waiting', place, place)[1]
  end
  return members
end

-- So many members, evenly spaced. A lane or group is met as often as its share of the backlog says.
function Waiting.sample(count)
  return one_a_stretch(0, Db.read('ZCARD', 'waiting'), count, function() return 0.5 end)
end

-- Up to so many of the members that start with that text, one from each equal stretch. The places within the stretches
-- vary, so that a pattern in the pushes cannot hide from the sample.
function Waiting.scattered(start, count)
  local before = start == '' and 0 or Db.read('ZLEXCOUNT', 'waiting', '-', '(' .. start)
  local total = start == '' and Db.read('ZCARD', 'waiting') or Waiting.count_under(start)
  return one_a_stretch(before, total, count, function(i) return i * GOLDEN_RATIO % 1 end)
end

-- A group that is both a job's own and its handler's is looked into for so many lanes.
local LANES_TOLD_APART = 32

-- How many of the group's waiting jobs are not of those handlers.
function Waiting.count_in_group(group, handlers, route_of_tag)
  local count, position = Waiting.count_under(group .. '\t'), nil
  for _ = 1, count > 0 and next(handlers) and LANES_TOLD_APART or 0 do
    local member = Waiting.first_in_group(group, position)
    if not member then break end
    local route = route_of_tag((select(2, Waiting.place_of(member))))
    if handlers[route.handler] and not route.provider_group then count = count - Waiting.count_under(route.prefix) end
    position = route.prefix .. '~'
  end
  return count
end

return Waiting
