-- Checks what users pass to FCALL, to the figures in core/input_limits.hpp. Each check returns the value or refuses.

local Input = {}

local MAX_PAYLOAD_BYTES = 16 * 1024 * 1024
local MAX_NAME_BYTES = 256
local MAX_AMOUNT = 1e9
local MAX_PRIORITY = 100
local MAX_DURATION_DAYS = 36500
local UNIT_MS = { ms = 1, s = 1e3, m = 6e4, h = 36e5, d = 864e5 }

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
  if #text > MAX_NAME_BYTES then
    Call.refuse('INPUT', '%s is %d bytes long; the limit is %d', what, #text, MAX_NAME_BYTES)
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
  if #text > MAX_PAYLOAD_BYTES then Call.refuse('INPUT', '%s is %d bytes long; the limit is 16 MiB', what, #text) end
  return text
end

local function whole_number(what, text, least, most)
  local number = #text <= 20 and string.find(text, '^[-+]?%d+$') and tonumber(text)
  if not number or number < least or number > most then
    Call.refuse('INPUT', '%s must be a whole number from %d to %d, not %s', what, least, most, Input.quote(text))
  end
  return number
end

function Input.amount(what, text) return whole_number(what, text, 0, MAX_AMOUNT) end

function Input.priority(what, text) return whole_number(what, text, -MAX_PRIORITY, MAX_PRIORITY) end

local function milliseconds_in(text)
  if string.find(text, '^%d+%.?%d*$') then return tonumber(text) * 1000 end
  local total = 0
  local rest, parts = string.gsub(text, '(%d+%.?%d*) ?(%l+) ?', function(number, unit)
    if UNIT_MS[unit] then
      total = total + number * UNIT_MS[unit]
      return ''
    end
  end)
  return rest == '' and parts > 0 and total
end

-- In milliseconds.
function Input.duration(what, text)
  local total = #text <= 64 and milliseconds_in(text)
  if not total or total > MAX_DURATION_DAYS * UNIT_MS.d then
    Call.refuse('INPUT', '%s must be a duration such as 30s or 1h30m, of at most %d days, not %s', what,
      MAX_DURATION_DAYS, Input.quote(text))
  end
  return math.ceil(total)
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
