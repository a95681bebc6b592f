-- Jobs that are neither in a lane nor running, in the hash `jobs`:
--   state, tab, size of the result, ending, newline, route, newline, entry, result
-- Only a job that has ended has an ending: a tab and the time, and for a success what jobs/lua/history.lua adds.
-- A result past Job.INLINE_BYTES is in `blobs` instead, under the id and an r.
-- Each state has an index, `records:STATE`, whose members are a handler, a tab, a group, a tab and a bundle. So a
-- handler's jobs lie together, and within them each group's, oldest first. A bundle is an id, and then the last two
-- digits of the stamp of each other job of that lane that ended with it and whose stamp differs only in those.
-- A waiting job is also in `index:waiting` by its id if it has been set aside from its lane, or in the index `held`
-- after its queue and a tab.

local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Index = require('store/lua/index')
local Job = require('jobs/lua/job')
local Text = require('store/lua/text')

local Records = {
  HAS_ENDED = { succeeded = true, failed = true, dead = true, cancelled = true },
  IS_RETAINED = { succeeded = true, failed = true, cancelled = true }, -- by jobs/lua/retention.lua
  MEMBER_PATTERN = '^([^\t]*\t[^\t]*\t)(.............)', -- for jobs/lua/sections.lua
  BUNDLE_SPAN = 255, -- how far the stamps of a bundle can lie apart
}

local INLINE_BYTES = Job.INLINE_BYTES

-- That of a job which ends now.
function Records.ending() return string.format('\t%d', Call.now) end

function Records.text(state, route, entry, result, ending)
  return state .. '\t' .. Text.number(#result) .. ending .. '\n' .. route.name .. '\n' .. entry
    .. (#result <= INLINE_BYTES and result or '')
end

function Records.parse(text)
  local state, size, ending, route, entry_at = string.match(text, '^(%l+)\t(%d+)([^\n]*)\n([^\n]*)\n()')
  size = tonumber(size)
  local entry_end = #text - (size <= INLINE_BYTES and size or 0)
  local job = Job.parse(Job.route(route), string.sub(text, entry_at, entry_end))
  job.state, job.result, job.result_size, job.record_size = state, string.sub(text, entry_end + 1), size, #text
  if ending ~= '' then job.ending, job.ended_at = ending, tonumber(string.match(ending, '%d+')) end
  return job
end

function Records.get(id)
  local text = Db.read('HGET', 'jobs', id)
  return text and Records.parse(text) or nil
end

function Records.texts(ids) return ids[1] and Db.read('HMGET', 'jobs', unpack(ids)) or {} end

function Records.get_all(ids)
  local jobs = {}
  for i, text in ipairs(Records.texts(ids)) do jobs[i] = Records.parse(text) end
  return jobs
end

Records.SHARED_DIGITS = Job.STAMP_LENGTH - 2

-- Appends the ids of a bundle to the list.
function Records.add_ids(ids, bundle)
  ids[#ids + 1] = #bundle == Job.ID_LENGTH and bundle or string.sub(bundle, 1, Job.ID_LENGTH)
  local shared, tag = string.sub(bundle, 1, Records.SHARED_DIGITS), Job.tag_of(ids[#ids])
  for at = Job.ID_LENGTH + 1, #bundle, 2 do ids[#ids + 1] = shared .. string.sub(bundle, at, at + 1) .. tag end
end

-- The reverse.
function Records.bundle_of(ids)
  local parts = { ids[1] }
  for i = 2, #ids do parts[i] = string.sub(ids[i], Records.SHARED_DIGITS + 1, Job.STAMP_LENGTH) end
  return table.concat(parts)
end

function Records.index_of(state) return 'records:' .. state end

function Records.member(route, bundle) return route.handler .. '\t' .. (route.group or '') .. '\t' .. bundle end

-- The same for the route in a record's text, which spares making the route.
function Records.member_by_text(text, bundle)
  local handler, group = string.match(text, '^[^\n]*\n[^\t]*\t([^\t]*\t)[^\t]*\t[^\t]*\t[^\t]*\t([^\t]*\t)')
  return handler .. group .. bundle
end

-- The sorted set that has the bundles of that state by when they ended.
function Records.ends_of(state) return state == 'dead' and 'died' or 'ended' end

function Records.end_of_bundle(state, bundle) return tonumber((Db.read('ZSCORE', Records.ends_of(state), bundle))) end

function Records.whole_result(job)
  return job.result_size > #job.result and Db.read('HGET', 'blobs', job.id .. 'r') or job.result
end

local function place_of_waiting(job)
  if job.extras.held then return 'held', job.route.queue .. '\t' .. job.id end
  return 'index:waiting', job.id
end

-- Returns the record's size.
function Records.put(job, state)
  local text = Records.text(state, job.route, Job.entry(job), '', state == 'dead' and Records.ending() or '')
  Db.write('HSET', 'jobs', job.id, text)
  Index.add(Records.index_of(state), Records.member(job.route, job.id))
  if state == 'waiting' then Index.add(place_of_waiting(job)) end
  return #text
end

function Records.remove(job)
  Db.write('HDEL', 'jobs', job.id)
  Index.remove(Records.index_of(job.state), Records.member(job.route, job.id))
  if job.state == 'waiting' then Index.remove(place_of_waiting(job)) end
end

-- Up to `count` held jobs past that member of their index, of one queue or of any.
function Records.held(queue, after, count)
  local ids = Index.after('held', after, count, queue and queue .. '\t')
  for i, member in ipairs(ids) do ids[i] = string.sub(member, -Job.ID_LENGTH) end
  return Records.get_all(ids)
end

function Records.count_held(queue) return Db.read('ZLEXCOUNT', 'held', '(' .. queue .. '\t', '(' .. queue .. '\t~') end

return Records
