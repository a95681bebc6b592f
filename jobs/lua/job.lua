-- How a job is written down. A payload is never parsed, because Lua's JSON library rounds numbers.
--
--   route    what decides where a job waits, as tab-separated text:
--            queue, handler, provider, step's limit, class | own group, own limit, priority
--            The first five name its lane set, all its lane. The provider is the group that a step or a push names.
--            PROVIDER_OF_LANE in its place says that it comes last instead; see jobs/lua/providers.lua.
--   id       a stamp (microseconds, 13 hex digits) and its lane's tag (15 hex digits of the route's SHA-1)
--   entry    stamp, extras, newline, payload. Entries sort by age. jobs/job.cpp reads them too.
--   extras   for a plain job nothing, or a tab and its class. Else JSON:
--              class                              of a framework's job
--              cost, tokens, unique, unique_for   from the push
--              traceparent                        likewise
--              memory, reached                    the size that its push declared; one that it was seen to need
--              blob                               the size of a payload that is kept in the hash `blobs`
--              due                                when the job joined its lane, if that was not at its push
--              attempts                           how many are used up
--              interruptions, laters              how often it was interrupted; how often it was put off
--              put_off_at                         when it was first put off
--              error                              of its last attempt
--              history                            see jobs/lua/history.lua
--              held                               when due, it waits outside its lane; see jobs/lua/jobs.lua
--              solo                               it must have its 'process' or its 'host' to itself
--            jobs/lua/running.lua, jobs/lua/suspects.lua and features add their own.
--
-- In Lua a job is { id, route, extras, payload }, with `state` and more once it has been looked up.

local Build = require('store/lua/build')
local Cache = require('store/lua/cache')
local Db = require('store/lua/db')

local Job = {
  STAMP_LENGTH = 13,
  ID_LENGTH = 28,
  BRACE = 123, -- the byte after the stamp of a job that is not plain
  -- A longer payload or result is kept in `blobs`, so that moving or listing a job never copies it.
  INLINE_BYTES = 1024,
}

local STAMP_LENGTH, BRACE, NEWLINE = Job.STAMP_LENGTH, Job.BRACE, 10

local PROVIDER_OF_LANE = '\1'

local function unless_empty(text) return text ~= '' and text or nil end

-- A job that takes no budget must not wait behind one that lacks budget, so the two are kept in different lane sets.
-- A class has one letter for the cost and one for the tokens: h for the handler's figure, 0 for none, + for the job's.
local function class_of(figure) return not figure and 'h' or figure == 0 and '0' or '+' end

-- Nor must a small job wait behind a large one. For a declared size, a class ends with the power of two that holds it.
local function size_class_of(memory) return memory and select(2, math.frexp(math.max(memory, 2 ^ 24) - 1)) or '' end

-- What the routes of one lane set share, as their metatable.
local shared_by = Cache.memo(function(set)
  local queue, handler, provider, step_limit, cost, tokens, size = string.match(set,
    '^([^\t]*)\t([^\t]*)\t([^\t]*)\t([^\t]*)\t(.)(.)(%d*)$')
  local shared = {
    set = set, queue = queue, handler = handler, lanes_have_providers = provider == PROVIDER_OF_LANE,
    provider_group = provider ~= PROVIDER_OF_LANE and unless_empty(provider) or nil,
    step_limit = tonumber(step_limit), cost_class = cost, tokens_class = tokens, size_class = tonumber(size),
    queue_account = 'q' .. queue, handler_account = 'h' .. handler,
    heads_key = 'heads:' .. queue, -- see jobs/lua/ages.lua
  }
  shared.__index = shared
  return shared
end)

-- The route of that name. A caller that has its tag may give it.
Job.route = Cache.memo(function(name, tag)
  local set, group, limit, priority, provider = string.match(name,
    '^([^\t]*\t[^\t]*\t[^\t]*\t[^\t]*\t..%d*)\t([^\t]*)\t([^\t]*)\t([^\t]*)\t?(.*)')
  tag = tag or string.sub(redis.sha1hex(name), 1, Job.ID_LENGTH - STAMP_LENGTH)
  local route = setmetatable({
    name = name, tag = tag, group = unless_empty(group), limit = limit ~= '' and tonumber(limit) or nil,
    priority = priority == '0' and 0 or tonumber(priority), group_account = unless_empty(group) and 'g' .. group,
    prefix = group .. '\t' .. tag, -- see jobs/lua/waiting.lua
    accounts = false, -- see budgets/lua/requirements.lua
  }, shared_by(set))
  if provider ~= '' then route.provider_group = provider end
  return route
end)

-- The part of a route that all lanes of a lane set share.
Job.route_of_set = shared_by

function Job.route_for(options)
  local provider = options.concurrency_group
  return Job.route(table.concat({
    options.queue or 'default', options.handler, provider and PROVIDER_OF_LANE or options.step_group or '',
    options.step_limit or '', class_of(options.cost) .. class_of(options.tokens) .. size_class_of(options.memory),
    options.group or '', options.limit or '', options.priority or 0, provider,
  }, '\t'))
end

-- For a route whose provider is that of its lane.
function Job.with_provider_in_set(route)
  local before, after = string.match(route.name, '^(.-)' .. PROVIDER_OF_LANE .. '(.*)\t')
  return Job.route(before .. route.provider_group .. after)
end

function Job.is_id(text) return #text == Job.ID_LENGTH and not string.find(text, '[^%da-f]') end

function Job.stamp_of(id) return string.sub(id, 1, STAMP_LENGTH) end

function Job.stamp_at(microseconds) return string.format('%013x', microseconds) end

-- When an id, entry or stamp was made, in microseconds. Lua would compare the text by Redis's locale.
function Job.time_of(id) return tonumber(string.sub(id, 1, STAMP_LENGTH), 16) end

function Job.made_at_ms(id) return math.floor(Job.time_of(id) / 1000) end

-- In milliseconds; a delay or an earlier attempt is no part of a job's wait.
function Job.waits_since(id, extras) return extras.due or Job.made_at_ms(id) end

function Job.tag_of(id) return string.sub(id, STAMP_LENGTH + 1) end

function Job.size_of(extras) return math.max(extras.memory or 0, extras.reached or 0) end

-- Nil unless a host must have room for more than the job's handler tells. Else { memory, declared, seen, payload }: its
-- own size, the one of its push, whether the first was only seen, and the size of a large payload.
function Job.need_of(extras)
  local payload = extras.blob and extras.blob > Build.small_payload_bytes and extras.blob or nil
  if not (payload or extras.memory or extras.reached) then return nil end
  local size = (extras.memory or extras.reached) and Job.size_of(extras)
  return { memory = size, declared = extras.memory, seen = size ~= extras.memory or nil, payload = payload }
end

-- What reading and writing the job costs beyond the usual, in the steps of store/lua/call.lua.
function Job.extra_steps(extras) return extras.history and #extras.history / 2 or 0 end

function Job.extras_text(extras) return next(extras) and cjson.encode(extras) or '' end

-- The extras of an entry, and where its payload starts.
function Job.extras_of(entry)
  local first = string.byte(entry, STAMP_LENGTH + 1)
  if first == NEWLINE then return {}, STAMP_LENGTH + 2 end
  local stop = string.find(entry, '\n', STAMP_LENGTH + 1, true)
  if first ~= BRACE then return { class = string.sub(entry, STAMP_LENGTH + 2, stop - 1) }, stop + 1 end
  return cjson.decode(string.sub(entry, STAMP_LENGTH + 1, stop - 1)), stop + 1
end

function Job.parse(route, entry)
  local extras, payload_at = Job.extras_of(entry)
  return { id = Job.stamp_of(entry) .. route.tag, route = route, extras = extras,
    payload = string.sub(entry, payload_at) }
end

function Job.entry(job) return Job.stamp_of(job.id) .. Job.extras_text(job.extras) .. '\n' .. job.payload end

-- Adds one to a counter of the job's extras, and returns it.
function Job.count(job, counter)
  job.extras[counter] = (job.extras[counter] or 0) + 1
  return job.extras[counter]
end

-- For a job that is not running. A claim that was given back is no start.
function Job.has_started(job) return job.extras.attempts or job.extras.interruptions or job.extras.laters end

function Job.put_blob(id, text) Db.write('HSET', 'blobs', id, text) end

-- Empty if it was a blob and is gone.
function Job.whole_payload(job) return job.extras.blob and Db.read('HGET', 'blobs', job.id) or job.payload end

function Job.drop_payload(job)
  if job.extras.blob then Db.write('HDEL', 'blobs', job.id) end
end

function Job.set_payload(job, payload)
  Job.drop_payload(job)
  job.extras.blob = #payload > Job.INLINE_BYTES and #payload or nil
  job.payload = job.extras.blob and '' or payload
  if job.extras.blob then Job.put_blob(job.id, payload) end
end

return Job
