-- Jobs that are neither in a lane nor running, in the hash `jobs`:
--   state, tab, size of the result, ending, newline, route, newline, entry, result
-- Only a job that has ended has an ending, and none that release 0.1.0 recorded: a tab and the time, and for a success
-- what jobs/lua/history.lua adds.
-- A result past Job.INLINE_BYTES is in `blobs` instead, under the id and an r.
-- Each state has an index of ids, `index:STATE`. That of `waiting` is the jobs that have been set aside from their
-- lanes. Jobs of one lane that ended together, and whose stamps differ only in the last two digits, share a member of
-- the index, a bundle: the first one's id, and then those digits of each other one.
-- A waiting job that is `held` is in the index `held` instead, after its queue and a tab.

local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Index = require('store/lua/index')
local Job = require('jobs/lua/job')
local Text = require('store/lua/text')

local Records = {}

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

function Records.get_all(ids)
  local jobs = {}
  for i, text in ipairs(ids[1] and Db.read('HMGET', 'jobs', unpack(ids)) or {}) do jobs[i] = Records.parse(text) end
  return jobs
end

Records.SHARED_DIGITS = Job.STAMP_LENGTH - 2

-- Appends the ids of a bundle to the list.
function Records.add_ids(ids, bundle)
  ids[#ids + 1] = #bundle == Job.ID_LENGTH and bundle or string.sub(bundle, 1, Job.ID_LENGTH)
  local shared, tag = string.sub(bundle, 1, Records.SHARED_DIGITS), Job.tag_of(ids[#ids])
  for at = Job.ID_LENGTH + 1, #bundle, 2 do ids[#ids + 1] = shared .. string.sub(bundle, at, at + 1) .. tag end
end

function Records.whole_result(job)
  return job.result_size > #job.result and Db.read('HGET', 'blobs', job.id .. 'r') or job.result
end

local function place_in_index(job, state)
  if state == 'waiting' and job.extras.held then return 'held', job.route.queue .. '\t' .. job.id end
  return 'index:' .. state, job.id
end

function Records.put(job, state)
  local ending = state == 'dead' and Records.ending() or ''
  Db.write('HSET', 'jobs', job.id, Records.text(state, job.route, Job.entry(job), '', ending))
  Index.add(place_in_index(job, state))
end

function Records.remove(job)
  Db.write('HDEL', 'jobs', job.id)
  Index.remove(place_in_index(job, job.state))
end

-- Up to `count` held jobs past that member of their index, of one queue or of any. Also returns their members.
function Records.held(queue, after, count)
  local members, ids = Index.after('held', after, count, queue and queue .. '\t'), {}
  for i, member in ipairs(members) do ids[i] = string.sub(member, -Job.ID_LENGTH) end
  return Records.get_all(ids), members
end

function Records.count_held(queue) return Db.read('ZLEXCOUNT', 'held', '(' .. queue .. '\t', '(' .. queue .. '\t~') end

return Records
