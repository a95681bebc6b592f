-- The cause in a job's error: one line, the same for all jobs that failed in the same way.

local Causes = {}

local MAX_BYTES = 200

-- The cause comes before these: the end of an exec handler's stdout, and Go's frames.
local SEQUELS = { '; stdout: ', '\ngoroutine ' }
-- What runtimes print after the line that names the cause, beside the frames that they indent.
local TRAILERS = { '^#%d', '^Stack trace:', '^Node%.js v', '^note: ', '^stack backtrace:', '^%p+%s*$' }

-- A number after one of these is a code, which tells causes apart.
local NAMES_A_CODE = { status = true, signal = true, code = true, errno = true, error = true, http = true, exit = true }

local function is_trailer(line)
  for _, pattern in ipairs(TRAILERS) do
    if string.find(line, pattern) then return true end
  end
  return false
end

local function telling_line(error)
  local lines = {}
  for _, sequel in ipairs(SEQUELS) do error = string.sub(error, 1, (string.find(error, sequel, 1, true) or 0) - 1) end
  error = '\n' .. error
  for line in string.gmatch(error, '\n(%S[^\r\n]*)') do lines[#lines + 1] = line end
  for i = #lines, 2, -1 do
    if not is_trailer(lines[i]) then return lines[i] end
  end
  return lines[1] or string.match(error, '%S[^\r\n]*') or ''
end

local function without_numbers(line)
  line = string.gsub(line, '%x%x%x%x%x%x%x%x%-%x%x%x%x%-%x%x%x%x%-%x%x%x%x%-%x+', '#')
  return (string.gsub(line, '()(%w+)()', function(at, word, after)
    if not string.find(word, '%d') then return nil end
    if not string.find(word, '^%d+$') then
      local is_id = #word >= 8 and (string.find(word, '^%x+$') or string.find(word, '%d.*%d.*%d.*%d'))
      return is_id and '#' or (string.gsub(word, '^%d+(%a+)$', '#%1'))
    end
    local before = string.match(string.sub(line, math.max(1, at - 10), at - 1), '(%a+)%W+$')
    local is_http_status = string.find(word, '^[45]%d%d$') and string.find(line, '^ %u', after)
    return #word <= 3 and (is_http_status or before and NAMES_A_CODE[string.lower(before)]) and word or '#'
  end))
end

-- Splits no character.
local function cut(text, bytes)
  if #text <= bytes then return text end
  return (string.gsub(string.sub(text, 1, bytes), '[\192-\255][\128-\191]*$', ''))
end

function Causes.of(error)
  local cause = cut(without_numbers(cut(telling_line(error or ''), 2 * MAX_BYTES)), MAX_BYTES)
  return string.match(cause, '^.*%S') or ''
end

return Causes
