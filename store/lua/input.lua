-- Checks what users pass to FCALL. Each check takes the value's name and its text, and returns the value or refuses.

local Build = require('store/lua/build')
local Call = require('store/lua/call')

local Input = {}

-- Well-formed UTF-8 past ASCII, less the C1 controls.
local CHARACTERS = {
  '\194[\160-\191]', '[\195-\223][\128-\191]', '\224[\160-\191][\128-\191]',
  '[\225-\236\238\239][\128-\191][\128-\191]', '\237[\128-\159][\128-\191]', '\240[\144-\191][\128-\191][\128-\191]',
  '[\241-\243][\128-\191][\128-\191][\128-\191]', '\244[\128-\143][\128-\191][\128-\191]',
}

-- Text that is safe inside an error reply.
function Input.quote(text) return '"' .. string.gsub(string.sub(text, 1, 60), '[^ -~]', '?') .. '"' end

function Input.name(what, text)
  if text == '' then Call.refuse('INPUT', '%s must not be empty', what) end
  if #text > Build.max_name_bytes then
    Call.refuse('INPUT', '%s is %d bytes long; the limit is %d', what, #text, Build.max_name_bytes)
  end
  if string.find(text, '[^ -~]') then
    local rest = text
    for _, character in ipairs(CHARACTERS) do rest = string.gsub(rest, character, '.') end
    if string.find(rest, '[^ -~]') then
      Call.refuse('INPUT', '%s %s must be UTF-8 without control characters', what, Input.quote(text))
    end
  end
  return text
end

function Input.payload(what, text)
  if #text > Build.max_payload_bytes then
    Call.refuse('INPUT', '%s is %d bytes long; the limit is %d MiB', what, #text, Build.max_payload_bytes / 2 ^ 20)
  end
  return text
end

local function whole_number(what, text, min, max)
  local number = #text <= 20 and string.find(text, '^[-+]?%d+$') and tonumber(text)
  if not number or number < min or number > max then
    Call.refuse('INPUT', '%s must be a whole number from %d to %d, not %s', what, min, max, Input.quote(text))
  end
  return number
end

function Input.amount(what, text) return whole_number(what, text, 0, Build.max_amount) end

function Input.budget(what, text) return whole_number(what, text, 0, Build.max_budget) end

function Input.count(what, text) return whole_number(what, text, 1, Build.max_count) end

function Input.priority(what, text) return whole_number(what, text, -Build.max_priority, Build.max_priority) end

-- The grammar is that of parse_duration in core/units.hpp, which also gives the units. A test compares the two.
local function microseconds_in(text)
  local rest, total, previous = string.gsub(string.match(text, '^%s*(.-)%s*$'), '(%d)_%f[%d]', '%1'), 0, nil
  repeat
    local whole, fraction, unit, after = string.match(rest, '^(%d*)%.(%d+)(%D*)(.*)')
    if not whole then whole, fraction, unit, after = string.match(rest, '^(%d+)(%d?)(%D*)(.*)') end
    if not whole then return nil end
    unit = string.match(string.gsub(unit, '^\194\160', ''), '^%s*(.-)%s*$')
    local worth = Build.duration_units[unit == '' and not previous and after == '' and 's' or string.lower(unit)]
    if not worth or unit == 'M' or previous and worth >= previous then return nil end
    total = total + math.ceil(tonumber(whole .. fraction) * worth / 10 ^ #fraction)
    rest, previous = after, worth
  until rest == ''
  return total
end

-- In milliseconds.
function Input.duration(what, text)
  local total = #text <= Build.max_name_bytes and microseconds_in(text)
  if not total or total > Build.max_duration_days * Build.duration_units.d then
    Call.refuse('INPUT', '%s must be a duration such as 30s or 1h30m, of at most %d days, not %s', what,
      Build.max_duration_days, Input.quote(text))
  end
  return math.ceil(total / 1000)
end

-- The grammar is that of parse_size in core/units.hpp. A test compares the two.
local function bytes_in(text)
  local rest = string.gsub(string.match(text, '^%s*(.-)%s*$'), '(%d)_%f[%d]', '%1')
  local whole, fraction, unit = string.match(rest, '^(%d*)%.(%d+)(%D*)$')
  if not whole then whole, fraction, unit = string.match(rest, '^(%d+)(%d?)(%D*)$') end
  local worth = whole and Build.size_units[string.lower(string.match(string.gsub(unit, '^\194\160', ''), '^%s*(.*)'))]
  if not worth then return nil end
  fraction = string.sub(fraction, 1, 12)
  local part = (tonumber(fraction) or 0) * worth / 10 ^ #fraction
  return (worth > 1 or part == 0) and (tonumber(whole) or 0) * worth + math.ceil(part)
end

-- In bytes.
function Input.size(what, text)
  local size = #text <= Build.max_name_bytes and bytes_in(text)
  if not size or size == 0 or size > Build.max_job_memory then
    Call.refuse('INPUT', '%s must be a size such as 512MiB or 1.5GB, above 0 and at most %dTiB, not %s', what,
      Build.max_job_memory / 2 ^ 40, Input.quote(text))
  end
  return size
end

-- As { count, window in milliseconds }. The grammar is that of parse_rate in core/units.hpp. A test compares the two.
function Input.rate(what, text)
  local count, span = string.match(#text <= Build.max_name_bytes and text or '', '^%s*(%d[%d_]*)%s*/%s*(.*)')
  count = count and tonumber((string.gsub(count, '(%d)_%f[%d]', '%1')))
  local window = count and (microseconds_in(span) or string.find(span, '^%D') and microseconds_in('1 ' .. span))
  if not window or count > Build.max_budget or window < 1000
    or window > Build.max_duration_days * Build.duration_units.d then
    Call.refuse('INPUT', '%s must be a rate such as 500/1m, of at most %d in 1ms to %d days, not %s', what,
      Build.max_budget, Build.max_duration_days, Input.quote(text))
  end
  return { count, math.ceil(window / 1000) }
end

-- W3C Trace Context. cli/input/traceparent.cpp has the same grammar, and a test compares the two.
function Input.traceparent(what, text)
  local version, trace, span, flags, rest = string.match(text, '^([%da-f]+)%-([%da-f]+)%-([%da-f]+)%-([%da-f]+)(.*)')
  if not version or #version ~= 2 or #trace ~= 32 or #span ~= 16 or #flags ~= 2 or version == 'ff'
    or not string.find(trace, '[^0]') or not string.find(span, '[^0]') or #text > Build.max_name_bytes
    or rest ~= '' and (version == '00' or not string.find(rest, '^%-[!-~]*$')) then
    Call.refuse('INPUT', '%s must be a W3C trace context, as 00-TRACE-SPAN-01 with ids of 32 and 16 hex digits, not %s',
      what, Input.quote(text))
  end
  return text
end

-- Reads OPTION VALUE pairs from `arguments[first]` on. `checks` maps each option's name to one of the above.
function Input.options(arguments, first, checks)
  local options = {}
  for i = first, #arguments, 2 do
    local name, value = arguments[i], arguments[i + 1]
    if not checks[name] then
      local known = {}
      for each in pairs(checks) do known[#known + 1] = each end
      table.sort(known)
      Call.refuse('INPUT', 'there is no option %s; there are: %s', Input.quote(name), table.concat(known, ', '))
    end
    if not value then Call.refuse('INPUT', 'option %s has no value', name) end
    if options[name] then Call.refuse('INPUT', 'option %s is given twice', name) end
    options[name] = checks[name](name, value)
  end
  return options
end

return Input
