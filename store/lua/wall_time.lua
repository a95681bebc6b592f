-- Checks the times that users pass to FCALL, as store/lua/input.lua does other values. The grammar is that of
-- core/wall_time.hpp. A test compares the two.

local Build = require('store/lua/build')
local Call = require('store/lua/call')
local Input = require('store/lua/input')

local WallTime = {}

local END_MS = 7258118400000
local UNIX_TIME_DIGITS = 10
local DAYS_IN_MONTH = { 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 }

local function trimmed(text) return #text <= Build.max_name_bytes and string.match(text, '^%s*(.-)%s*$') or '' end

-- The milliseconds of a fraction at the start of the text, rounded up, and the rest of the text.
local function take_fraction(text)
  local digits, rest = string.match(text, '^%.(%d+)(.*)')
  if not digits then return 0, text end
  return tonumber(string.sub(digits .. '00', 1, 3)) + (string.find(digits, '[1-9]', 4) and 1 or 0), rest
end

local function from_unix_seconds(text)
  local whole, after = string.match(text, '^(%d+)(.*)')
  local fraction, rest = take_fraction(after or '?')
  return rest == '' and tonumber(whole) * 1000 + fraction or nil
end

local function leap_years_to(year) return math.floor(year / 4) - math.floor(year / 100) + math.floor(year / 400) end

-- Since 1970; nil for a date that does not exist.
local function days_to(year, month, day)
  local leap_day = leap_years_to(year) - leap_years_to(year - 1)
  if not DAYS_IN_MONTH[month] or day < 1 or day > DAYS_IN_MONTH[month] + (month == 2 and leap_day or 0) then
    return nil
  end
  local days = 365 * (year - 1970) + leap_years_to(year - 1) - leap_years_to(1969) + (month > 2 and leap_day or 0)
  for earlier = 1, month - 1 do days = days + DAYS_IN_MONTH[earlier] end
  return days + day - 1
end

local function ms_in(hours, minutes)
  return hours and tonumber(hours) <= 23 and tonumber(minutes) <= 59 and (hours * 60 + minutes) * 60000 or nil
end

-- The milliseconds of the time of day at the start of the text, and the rest of the text.
local function take_clock(text)
  local hours, minutes, rest = string.match(text, '^[Tt ](%d%d):(%d%d)(.*)')
  local ms, seconds, after = ms_in(hours, minutes), string.match(rest or '', '^:(%d%d)(.*)')
  if not ms or not seconds then return ms, rest end
  local fraction, offset = take_fraction(after)
  return tonumber(seconds) <= 60 and ms + seconds * 1000 + fraction or nil, offset
end

local function offset_in(text)
  if text == 'Z' or text == 'z' then return 0 end
  local sign, hours, minutes = string.match(#text == 3 and text .. '00' or text, '^([-+])(%d%d):?(%d%d)$')
  local ms = ms_in(hours, minutes)
  return ms and (sign == '-' and -ms or ms)
end

local function from_date(what, text)
  local year, month, day, rest = string.match(text, '^(%d%d%d%d)%-(%d%d)%-(%d%d)(.*)')
  local days, clock = year and days_to(tonumber(year), tonumber(month), tonumber(day)), 0
  if days and rest ~= '' then clock, rest = take_clock(rest) end
  if not days or not clock then return nil end
  if rest == '' then
    Call.refuse('INPUT', '%s: %s lacks an offset from UTC; end its time of day with Z, or with one like +02:00', what,
      Input.quote(text))
  end
  local offset = offset_in(rest)
  return offset and days * 86400000 + clock - offset
end

-- In Unix milliseconds.
function WallTime.check(what, text)
  local time = from_unix_seconds(trimmed(text)) or from_date(what, trimmed(text))
  if not time then
    Call.refuse('INPUT', '%s: %s is not a time; write it like 2027-03-28T09:00:00+02:00, or in Unix seconds', what,
      Input.quote(text))
  end
  if time < 0 or time >= END_MS then
    Call.refuse('INPUT', '%s: %s is not in the years 1970 to 2199; a Unix time must be in seconds', what,
      Input.quote(text))
  end
  return time
end

-- For a text that may be a time or a duration.
function WallTime.is_meant(text)
  text = trimmed(text)
  return string.find(text, '^%d%d%d%d%-') or #string.match(text, '^%d*') >= UNIX_TIME_DIGITS and from_unix_seconds(text)
end

return WallTime
