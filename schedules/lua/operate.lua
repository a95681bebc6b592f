-- What users do to schedules. The command line's functions take CLIENT NUMBER first; see store/lua/once.lua.

local Call = require('store/lua/call')
local Configured = require('schedules/lua/configured')
local Counts = require('schedules/lua/counts')
local Functions = require('store/lua/functions')
local Input = require('store/lua/input')
local Maintenance = require('store/lua/maintenance')
local Once = require('store/lua/once')
local Published = require('workflow/lua/published')
local Push = require('jobs/lua/push')
local Schedules = require('schedules/lua/schedules')
local Targets = require('schedules/lua/targets')
local Timing = require('schedules/lua/timing')
local WallTime = require('store/lua/wall_time')

local function refuse_if_configured(name)
  if Configured.definition(name) then
    Call.refuse('INPUT', 'schedule %s comes from a config, and can only be changed there', Input.quote(name))
  end
end

local function set(name, definition, payload)
  refuse_if_configured(name)
  Targets.options(definition)
  if definition.workflow and not Published.policy_with(definition.workflow) then
    Call.refuse('INPUT', 'no config with a workflow %s has been published', Input.quote(definition.workflow))
  end
  Schedules.set_own(Schedules.get_or_create(name), definition, payload)
end

-- Returns 1, or 0 if there was no such schedule.
local function remove(name)
  local row = Schedules.get(name)
  if not row or not row.own then
    refuse_if_configured(name)
    return 0
  end
  Schedules.set_own(row, nil)
  return 1
end

local TRUTHS = { ['1'] = 'yes', ['true'] = 'yes', ['0'] = 'no', ['false'] = 'no' }

local function truth(what, text)
  return TRUTHS[text] or Call.refuse('INPUT', '%s must be true or false, not %s', what, Input.quote(text))
end

local OWN_OPTIONS = {
  cron = Timing.cron, every = Timing.every, timezone = Timing.timezone, overlap = truth, workflow = truth,
}

local function definition_in(arguments)
  local checks, push_options = {}, {}
  for name, check in pairs(Push.OPTIONS) do checks[name] = check end
  checks.traceparent = nil -- a trace is of one piece of work
  for name, check in pairs(OWN_OPTIONS) do checks[name] = check end
  local options = Input.options(arguments, 4, checks)
  if (options.cron == nil) == (options.every == nil) then Call.refuse('INPUT', 'give either cron or every') end
  for i = 4, #arguments, 2 do
    local name, value = arguments[i], arguments[i + 1]
    if name == 'at' or name == 'expires' and WallTime.is_meant(value) then
      Call.refuse('INPUT', '%s: a schedule fires many times, so it takes no fixed time', name)
    end
    if not OWN_OPTIONS[name] then
      table.insert(push_options, name)
      table.insert(push_options, value)
    end
  end
  local target = options.workflow == 'yes' and 'workflow' or 'handler'
  return { cron = options.cron, every_ms = options.every, timezone = options.timezone, options = push_options,
    overlap = options.overlap == 'yes' or nil, [target] = Input.name(target, arguments[2]) }
end

-- queue_schedule_set NAME HANDLER PAYLOAD [OPTION VALUE]...
-- For any client.
Functions.register('schedule_set', 'adds', function(arguments)
  if #arguments < 3 then Call.refuse('INPUT', 'queue_schedule_set takes NAME HANDLER PAYLOAD [OPTION VALUE]...') end
  local name, payload = Input.name('the name', arguments[1]), Input.payload('the payload', arguments[3])
  local definition = definition_in(arguments)
  Maintenance.run()
  set(name, definition, payload)
  return redis.status_reply('OK')
end)

-- queue_schedule_remove NAME
-- For any client. Returns 1, or 0 if there was no such schedule.
Functions.register('schedule_remove', 'updates', function(arguments)
  if #arguments ~= 1 then Call.refuse('INPUT', 'queue_schedule_remove takes one NAME') end
  return remove(Input.name('the name', arguments[1]))
end)

-- queue_schedule_put CLIENT NUMBER NAME DEFINITION PAYLOAD
Once.register('schedule_put', 'adds', function(arguments)
  set(arguments[3], cjson.decode(arguments[4]), arguments[5])
  return {}
end)

-- queue_schedule_delete CLIENT NUMBER NAME
Once.register('schedule_delete', 'updates', function(arguments) return remove(arguments[3]) end)

-- queue_schedule_run CLIENT NUMBER NAME OVERLAP
-- Fires the schedule now, beside its timing. Returns the id, and 'job' or 'run'; or nothing if there is no such one.
Once.register('schedule_run', 'adds', function(arguments)
  local name = arguments[3]
  local row = Configured.definition(name) and Schedules.get_or_create(name) or Schedules.get(name)
  local definition = row and Schedules.refresh(row)
  if not definition then return {} end
  if arguments[4] ~= '1' and not definition.overlap and Targets.is_unfinished(row) then
    Call.refuse('STATE', 'the last firing, %s, is unfinished; --overlap fires all the same', row.last_id)
  end
  local id, has_fired = Targets.make(row, definition, Schedules.now())
  Counts.add(row, has_fired and 'fired' or 'skipped')
  return { id, definition.workflow and 'run' or 'job' }
end)

return {}
