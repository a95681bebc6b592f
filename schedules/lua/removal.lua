-- The schedules of a group that is being removed; see jobs/lua/removal.lua.

local Configured = require('schedules/lua/configured')
local Index = require('store/lua/index')
local Removal = require('jobs/lua/removal')
local Schedules = require('schedules/lua/schedules')

local SCHEDULES_A_STEP = 100

local function group_of(definition)
  local options = definition and definition.options or {}
  for i = 1, #options, 2 do
    if options[i] == 'group' then return options[i + 1] end
  end
end

Removal.add('unplug', function(removal, cursor)
  local names = Index.after('schedule_names', cursor, SCHEDULES_A_STEP)
  for _, name in ipairs(names) do
    local row = Schedules.get(name)
    if row.source == 'config' and group_of(Configured.definition(name)) == removal.group then
      removal.count('configured_schedules')
    end
    if group_of(row.own) == removal.group then
      removal.count('schedules')
      if not removal.is_dry then Schedules.set_own(row, nil) end
    end
  end
  return names[SCHEDULES_A_STEP]
end)

return {}
