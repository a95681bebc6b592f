-- Accepting jobs.

local Accounts = require('budgets/lua/accounts')
local Answers = require('jobs/lua/answers')
local Call = require('store/lua/call')
local Clock = require('store/lua/clock')
local Functions = require('store/lua/functions')
local Hooks = require('jobs/lua/hooks')
local Input = require('store/lua/input')
local Job = require('jobs/lua/job')
local Jobs = require('jobs/lua/jobs')
local Lanes = require('jobs/lua/lanes')
local Limits = require('budgets/lua/limits')
local Maintenance = require('store/lua/maintenance')
local Once = require('store/lua/once')
local Providers = require('jobs/lua/providers')
local StartTimes = require('jobs/lua/start_times')
local Terms = require('jobs/lua/terms')
local Unique = require('jobs/lua/unique')
local Waiting = require('jobs/lua/waiting')
local WallTime = require('store/lua/wall_time')

local INLINE_BYTES = Job.INLINE_BYTES

-- A stamp's last two digits, by their value plus one. Looking them up costs a fraction of formatting each stamp.
local digits = {}
local high_value, high_digits -- the rest of the latest stamp

-- The jobs of one call. They get their stamps in the order in which they come, and join each lane together.
--   ids       the accepted jobs' ids, in three pieces each
--   known     the places, from 0, of those that were there already
--   routes    in the order of their first jobs, each with its `entries`, which start with the route's prefix
--   room      by queue, how many more jobs it takes
--   allowed   if given, each queue's room at first, in place of what its max_waiting leaves
local function new_batch(allowed)
  for value = #digits, 255 do digits[value + 1] = string.format('%02x', value) end
  return { ids = {}, known = {}, routes = {}, entries = {}, room = {}, allowed = allowed }
end

local function limits_of(queue) return Limits.of(Accounts.get('q' .. queue)) end

-- Returns how many of the `wanted` jobs the queue takes.
local function take_room(batch, queue, wanted)
  local room = batch.room[queue] or batch.allowed
  if not room then
    local account = Accounts.get('q' .. queue)
    room = math.max(0, (limits_of(queue).max_waiting or Call.NEVER) - account.waiting - account.delayed)
  end
  if wanted > room then wanted = room end
  batch.room[queue] = room - wanted
  return wanted
end

local function refusal_by(queue)
  local limits = limits_of(queue)
  return string.format('queue "%s" is full: it takes %d waiting jobs (%s)', queue, limits.max_waiting,
    limits.max_waiting_by)
end

local function entries_for(batch, route)
  local entries = batch.entries[route.name]
  if not entries then
    entries = {}
    batch.entries[route.name], batch.routes[#batch.routes + 1] = entries, route
  end
  return entries
end

local function entry_with_blob(stamp, route, extras_text, payload)
  local extras = Job.extras_of(stamp .. extras_text .. '\n')
  extras.blob = #payload
  Job.put_blob(stamp .. route.tag, payload)
  return stamp .. Job.extras_text(extras) .. '\n'
end

-- Appends an entry to `entries`, and an id to the batch, for each of `count` payloads from `payloads[first]` on.
local function make_entries(batch, entries, route, extras_text, payloads, first, count)
  local stamp, ids, tag, prefix = Clock.stamps(count), batch.ids, route.tag, route.prefix
  local last_entry, last_piece = #entries, #ids
  for at = first, first + count - 1 do
    local payload, low = payloads[at], stamp % 256
    if stamp - low ~= high_value then
      high_value, high_digits = stamp - low, string.format('%011x', (stamp - low) / 256)
    end
    local low_digits = digits[low + 1]
    stamp, last_entry, last_piece = stamp + 1, last_entry + 1, last_piece + 3
    if #payload > INLINE_BYTES then
      entries[last_entry] = prefix .. entry_with_blob(high_digits .. low_digits, route, extras_text, payload)
    else
      entries[last_entry] = prefix .. high_digits .. low_digits .. extras_text .. '\n' .. payload
    end
    ids[last_piece - 2], ids[last_piece - 1], ids[last_piece] = high_digits, low_digits, tag
  end
end

-- Returns the new job's id.
local function make_with_terms(batch, route, extras_text, terms, payload)
  local ids, is_timed = batch.ids, Terms.are_timed(terms)
  local apart = (is_timed or (terms.delay or 0) > 0) and {}
  make_entries(batch, apart or entries_for(batch, route), route, extras_text, { payload }, 1, 1)
  if apart then
    local job = Job.parse(route, Waiting.entry(route, apart[1]))
    local delay = terms.at and StartTimes.set(job, terms.at) or terms.delay or 0
    if is_timed then Hooks.pushed.run(job, terms) end
    if delay > 0 then Jobs.delay(job, delay) else Jobs.enqueue(job) end
  end
  return ids[#ids - 2] .. ids[#ids - 1] .. route.tag
end

-- Adds one job that has terms; see jobs/lua/terms.lua. Returns false if its queue is full.
local function add_with_terms(batch, route, extras_text, terms, payload)
  local ids, id, is_unfinished = batch.ids, Hooks.absorb.first(route, extras_text, terms, payload), true
  if terms.unique then id, is_unfinished = Unique.holder(terms.unique) end
  if id then
    batch.known[#batch.known + 1] = #ids / 3
    ids[#ids + 1], ids[#ids + 2], ids[#ids + 3] = id, '', ''
  else
    if take_room(batch, route.queue, 1) == 0 then return false end
    id, is_unfinished = make_with_terms(batch, route, extras_text, terms, payload), true
    if terms.unique then Unique.take(terms.unique, id) end
  end
  if terms.await and is_unfinished then Answers.await(id) end
  return true
end

-- Adds `count` jobs that differ only in their payloads. Returns false if their queue did not take them all.
local function add_run(batch, route, extras_text, terms, payloads, first, count)
  if terms then
    for at = first, first + count - 1 do
      if not add_with_terms(batch, route, extras_text, terms, payloads[at]) then return false end
    end
    return true
  end
  local taken = take_room(batch, route.queue, count)
  if taken > 0 then make_entries(batch, entries_for(batch, route), route, extras_text, payloads, first, taken) end
  return taken == count
end

-- Puts the jobs in their lanes, and returns their ids end to end.
local function finish(batch)
  local routes, count = batch.routes, 0
  for i = 1, #routes do
    local route, following = routes[i], routes[i + 1]
    local members = batch.entries[route.name]
    Lanes.add(route, members, true)
    count = count + #members
    -- The jobs of one lane set are counted in the same accounts, unless they name a provider.
    if not following or following.set ~= route.set or following.provider_group or route.provider_group then
      Accounts.count_waiting(route, count)
      count = 0
    end
  end
  return table.concat(batch.ids)
end

local PUSH_OPTIONS = {
  queue = Input.name, group = Input.name, limit = Input.amount, cost = Input.amount, tokens = Input.amount,
  priority = Input.priority, delay = Input.duration, unique = Input.name, unique_for = Input.duration,
  memory = Input.size, concurrency_group = Input.name, traceparent = Input.traceparent,
  at = WallTime.check, expires = Terms.expiry, debounce = Input.name, max_delay = Input.duration, order = Input.name,
}

local Push = { OPTIONS = PUSH_OPTIONS }

-- Reads OPTION VALUE pairs from `arguments[first]` on. Returns the options and their terms, or refuses.
function Push.options(arguments, first)
  local options = Input.options(arguments, first, PUSH_OPTIONS)
  return options, Terms.of(options)
end

-- Returns the job's id, or refuses. `extras` has what a feature marks the job with, and is added to.
function Push.one(handler, payload, options, terms, extras)
  options.handler = handler
  extras.cost, extras.tokens, extras.memory = options.cost, options.tokens, options.memory
  extras.unique, extras.unique_for, extras.traceparent = options.unique, options.unique_for, options.traceparent
  local batch, route = new_batch(), Providers.route(Job.route_for(options))
  if not add_run(batch, route, Job.extras_text(extras), terms, { payload }, 1, 1) then
    Call.refuse('FULL', '%s', refusal_by(route.queue))
  end
  return finish(batch)
end

-- queue_push HANDLER PAYLOAD [OPTION VALUE]...
-- For any client. Returns the job's id.
Functions.register('push', 'adds', function(arguments)
  if #arguments < 2 then Call.refuse('INPUT', 'queue_push takes HANDLER PAYLOAD [OPTION VALUE]...') end
  local handler, payload = Input.name('handler', arguments[1]), Input.payload('the payload', arguments[2])
  local options, terms = Push.options(arguments, 3)
  Maintenance.run()
  return Push.one(handler, payload, options, terms, {})
end)

-- Roughly the time that it takes to make a lane, what the first new lane of each lane set adds, and how much of both
-- one call may spend.
local NEW_LANE_US, LANE_SET_US, OPENING_US_A_CALL = 35, 90, 3000

-- What the route's first job in this batch will cost beyond what the command has reckoned with.
local function opening_us(batch, route, sets_seen)
  if batch.entries[route.name] or Lanes.get(route.tag) then return 0 end
  if sets_seen[route.set] then return NEW_LANE_US end
  sets_seen[route.set] = true
  return NEW_LANE_US + LANE_SET_US
end

-- Adds the runs of queue_push_batch from `arguments[at]` on. Returns the ids, the queue that is full if one is, and the
-- places of the jobs that were there already.
function Push.runs(arguments, at, allowed)
  local batch, spent_us, sets_seen = new_batch(allowed), 0, {}
  while arguments[at] and spent_us < OPENING_US_A_CALL do
    local route, count = Providers.route(Job.route(arguments[at])), tonumber(arguments[at + 3])
    local terms = arguments[at + 2] ~= '' and cjson.decode(arguments[at + 2])
    if not terms or (terms.delay or 0) == 0 then spent_us = spent_us + opening_us(batch, route, sets_seen) end
    if not add_run(batch, route, arguments[at + 1], terms, arguments, at + 4, count) then
      return finish(batch), route.queue, batch.known
    end
    at = at + 4 + count
  end
  return finish(batch), nil, batch.known
end

-- queue_push_batch CLIENT NUMBER [ROUTE EXTRAS TERMS COUNT PAYLOAD...]...
-- For the command line, which has checked everything, and keeps a call short (jobs/push_batch.cpp). ROUTE and EXTRAS
-- are the text that jobs/lua/job.lua describes. TERMS is '', or JSON as in jobs/lua/terms.lua.
-- Returns the ids of the jobs that were accepted, 28 bytes each, end to end; '', or why it refuses the next; and the
-- places among the ids, from 0 and between spaces, of the jobs that were there already.
-- Without a refusal it may still stop before a ROUTE, once it has made many lanes. The rest must then be sent again.
Once.register('push_batch', 'adds', function(arguments)
  local ids, full_queue, known = Push.runs(arguments, 3)
  return { ids, full_queue and refusal_by(full_queue) or '', table.concat(known, ' ') }
end)

return Push
