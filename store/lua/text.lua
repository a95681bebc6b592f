-- Whole numbers as text. Lua and Redis both convert a number by way of a floating-point format, which is slow.

local Text = {}
local small = {}

function Text.number(value)
  local text = small[value]
  if text then return text end
  text = string.format('%d', value)
  if value >= 0 and value <= 2048 then small[value] = text end
  return text
end

return Text
