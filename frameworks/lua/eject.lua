-- Giving a handler's jobs back to its framework. Jobs leave their places for the handler's *outbox*, a field of the
-- hash `outboxes`, which is emptied once the framework has them. So a kill at any instant leaves each job in one place,
-- and the next `queue eject` or pool delivers what is there. See frameworks/ejection.hpp.

local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Functions = require('store/lua/functions')
local Input = require('store/lua/input')
local Job = require('jobs/lua/job')
local Jobs = require('jobs/lua/jobs')
local Members = require('fleet/lua/members')
local Policy = require('fleet/lua/policy')
local Scan = require('jobs/lua/scan')

local BYTES_AN_OUTBOX = 2 ^ 20

-- The others were not the framework's, or are none of its messages.
local function came_from_framework(job) return job.extras.class and not job.extras.discard end

local function refuse_while_served(handler)
  for id, member in pairs(Members.all()) do
    if member and Policy.has_handler(member.digest, handler) then
      local report = cjson.decode(Members.report(id) or '{}')
      Call.refuse('STATE', 'a pool still runs handler %s (host %s, pid %s); stop it first, or if it was killed, wait '
        .. 'for its lease to end', Input.quote(handler), report.host or '?', report.pid or '?')
    end
  end
end

-- queue_eject_check HANDLER
-- Refuses while a pool has the handler.
Functions.register('eject_check', 'reads', function(arguments)
  refuse_while_served(arguments[1])
  return {}
end)

-- queue_eject_scan FILTER
-- For a filter of jobs/lua/filter.lua that has a handler. Returns the cursor or '', the ids of the jobs that can be
-- ejected, end to end, and how many others there were.
Functions.register('eject_scan', 'reads', function(arguments)
  local ids, jobs, cursor = {}, Scan.page(cjson.decode(arguments[1]))
  for _, job in ipairs(jobs) do ids[#ids + 1] = came_from_framework(job) and job.id or nil end
  return { cursor or '', table.concat(ids), #jobs - #ids }
end)

-- Returns how many of the ids it has dealt with.
local function fill(outbox, ids)
  local bytes, count = 0, 0
  for at = 1, #ids, Job.ID_LENGTH do
    if count > 0 and (bytes > BYTES_AN_OUTBOX or Call.is_spent()) then break end
    local job = Jobs.find(string.sub(ids, at, at + Job.ID_LENGTH - 1))
    if job and (job.state == 'waiting' or job.state == 'delayed') then
      local message, last = Job.whole_payload(job), #outbox
      outbox[last + 1], outbox[last + 2], outbox[last + 3] = job.route.queue, job.extras.list_step or 0, message
      bytes = bytes + #message
      Jobs.purge(job)
    end
    count = count + 1
    Call.spend(2)
  end
  return count
end

-- queue_eject HANDLER DELIVERED NAME IDS
-- Empties the outbox if its name is DELIVERED. If it is empty then, fills it under NAME with the first of the jobs.
-- Returns how many ids it dealt with; then, unless the outbox is empty, its name and each job's QUEUE STEP MESSAGE.
Functions.register('eject', 'updates', function(arguments)
  local handler, delivered, name, ids = unpack(arguments)
  local packed = Db.read('HGET', 'outboxes', handler)
  local outbox = packed and cmsgpack.unpack(packed)
  if outbox and outbox[1] ~= delivered then return { 0, outbox } end
  if outbox then Db.write('HDEL', 'outboxes', handler) end
  if ids ~= '' then refuse_while_served(handler) end
  outbox = { name }
  local count = fill(outbox, ids)
  if not outbox[2] then return { count } end
  Db.write('HSET', 'outboxes', handler, cmsgpack.pack(outbox))
  return { count, outbox }
end)
