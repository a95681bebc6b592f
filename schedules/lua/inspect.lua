-- Looking at schedules. These only read. In their JSON a key without a value is left out; see
-- schedules/schedule_view.hpp.

local Counts = require('schedules/lua/counts')
local Db = require('store/lua/db')
local Functions = require('store/lua/functions')
local Index = require('store/lua/index')
local Schedules = require('schedules/lua/schedules')

local SCHEDULES_A_PAGE = 100
local CONFIGURED_SHOWN, FAILING_SHOWN = 100, 10

local function view_of(name)
  local row = Schedules.get(name)
  local definition = row and row.source and Schedules.definition(row)
  return definition and {
    name = name, source = row.source, cron = definition.cron, timezone = definition.timezone,
    every_ms = definition.every_ms, handler = definition.handler, workflow = definition.workflow,
    overlap = definition.overlap, options = definition.options, after_ms = row.after, next_at_ms = row.next_at,
    last_id = row.last_id, last_at_ms = row.last_at, fired = row.fired or 0, skipped = row.skipped or 0,
    failed = row.failed or 0, skipping = row.skipping, error = row.error,
  } or nil
end

local function views_of(names)
  local views = {}
  for _, name in ipairs(names) do views[#views + 1] = view_of(name) end
  return views
end

-- queue_schedule_inspect NAME
-- Returns a list with its view, if there is such a schedule.
Functions.register('schedule_inspect', 'reads', function(arguments) return cjson.encode(views_of(arguments)) end)

-- queue_schedule_list AFTER
-- Returns the AFTER to go on with or '', then a list of views by name. The first AFTER is ''.
Functions.register('schedule_list', 'reads', function(arguments)
  local names = Index.after('schedule_names', arguments[1], SCHEDULES_A_PAGE)
  return { names[SCHEDULES_A_PAGE] or '', cjson.encode(views_of(names)) }
end)

-- queue_schedule_status
Functions.register('schedule_status', 'reads', function()
  return cjson.encode({
    count = Db.read('ZCARD', 'schedule_names'), failing_count = Db.read('ZCARD', 'schedules_failing'),
    fired = Counts.total('fired'), skipped = Counts.total('skipped'), failed = Counts.total('failed'),
    late_ms = Schedules.late_ms(), configured = views_of(Index.after('schedules_configured', '', CONFIGURED_SHOWN)),
    failing = views_of(Index.after('schedules_failing', '', FAILING_SHOWN)),
  })
end)

return {}
