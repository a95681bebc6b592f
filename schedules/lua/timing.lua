-- Checks the timings that users pass to FCALL, as store/lua/input.lua does other values. The grammar is that of
-- schedules/cron.hpp. A test compares the two.

local Call = require('store/lua/call')
local Input = require('store/lua/input')

local Timing = {}

-- The names in tzdata, between spaces. cmake/link_lua.cmake puts them in place of this text.
local ZONE_NAMES = '@ZONE_NAMES@'
local MAX_CRON_BYTES = 1024
local MIN_EVERY_MS = 100
local SHORTHANDS = ' @yearly @annually @monthly @weekly @daily @midnight @hourly '
local DAYS_IN_MONTH = { 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 }

local FIELDS = {
  { name = 'minute', min = 0, max = 59, names = {} },
  { name = 'hour', min = 0, max = 23, names = {} },
  { name = 'day of the month', min = 1, max = 31, names = {} },
  { name = 'month', min = 1, max = 12, names = { 'january', 'february', 'march', 'april', 'may', 'june', 'july',
    'august', 'september', 'october', 'november', 'december' } },
  { name = 'day of the week', min = 0, max = 7, wraps = true,
    names = { 'sunday', 'monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday' } },
}

local function number_in(text, min, max)
  local number = string.find(text, '^%d%d?$') and tonumber(text)
  return number and number >= min and number <= max and number or nil
end

local function value_in(field, text)
  for i, name in ipairs(field.names) do
    if text == name or text == string.sub(name, 1, 3) then return field.min + i - 1 end
  end
  return number_in(text, field.min, field.max)
end

-- The first value, the last and the step, or nothing.
local function range_in(field, item)
  local span, step_text = string.match(item, '^(.-)/(.*)')
  local step = not span and 1 or number_in(step_text, 1, field.max - field.min + 1)
  if (span or item) == '*' then return field.min, field.max, step end
  local from_text, to_text = string.match(span or item, '^(.-)%-(.*)')
  local from = value_in(field, from_text or span or item)
  if not to_text then return from, span and field.max or from, step end
  local to = value_in(field, to_text)
  return from, field.wraps and to == 0 and from ~= 0 and field.max or to, step
end

-- The field's values, as keys.
local function values_in(what, field, text)
  local values = {}
  for item in string.gmatch(text .. ',', '([^,]*),') do
    local from, to, step = range_in(field, item)
    if not from or not to or not step or from > to then
      Call.refuse('INPUT', '%s: the %s field has %s; it takes values from %d to %d, rising ranges, * and steps', what,
        field.name, Input.quote(item), field.min, field.max)
    end
    for value = from, to, step do values[value] = true end
  end
  return values
end

local function has_date(days, months)
  for month in pairs(months) do
    for day in pairs(days) do
      if day <= DAYS_IN_MONTH[month] then return true end
    end
  end
  return false
end

function Timing.cron(what, text)
  if #text > MAX_CRON_BYTES then
    Call.refuse('INPUT', '%s is %d bytes long; the limit is %d', what, #text, MAX_CRON_BYTES)
  end
  local words, values = {}, {}
  for word in string.gmatch(string.lower(text), '[^ \t\r\n]+') do words[#words + 1] = word end
  if #words == 1 and string.find(SHORTHANDS, ' ' .. words[1] .. ' ', 1, true) then return text end
  if #words ~= #FIELDS then
    Call.refuse('INPUT', '%s: %s must be five fields (minute, hour, day of the month, month, day of the week), '
      .. 'or a word such as @daily', what, Input.quote(text))
  end
  for i, field in ipairs(FIELDS) do values[i] = values_in(what, field, words[i]) end
  local takes_either_day = string.sub(words[3], 1, 1) ~= '*' and string.sub(words[5], 1, 1) ~= '*'
  if not takes_either_day and not has_date(values[3], values[4]) then
    Call.refuse('INPUT', '%s: %s never fires, as none of its months has such a day', what, Input.quote(text))
  end
  return text
end

-- In milliseconds.
function Timing.every(what, text)
  local ms = Input.duration(what, text)
  if ms < MIN_EVERY_MS then Call.refuse('INPUT', '%s must be at least %dms', what, MIN_EVERY_MS) end
  return ms
end

function Timing.timezone(what, text)
  if string.find(Input.name(what, text), ' ') or not string.find(ZONE_NAMES, ' ' .. text .. ' ', 1, true) then
    Call.refuse('INPUT', '%s: there is no time zone %s; write it like Europe/Berlin', what, Input.quote(text))
  end
  return text
end

return Timing
