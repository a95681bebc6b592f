-- A sorted set of rows, whose first few are also kept in the cache, so that finding the next takes no command.
-- An order is { key, count, front, gone, load, goes_before }. Its owner stores `count`. The first `gone` rows of the
-- front have been removed, and are cleared away together. `load(members)` returns their rows,
-- and `goes_before(a, b)` must agree with Redis. A row in an order has its `member` and `score`.

local Cache = require('store/lua/cache')
local Db = require('store/lua/db')
local Phases = require('store/lua/phases')

local Order = {}
local unsaved -- the orders that have `moved`: for each row that has moved in this call, the member that Redis has

-- The front grows past this only by being read, as a row that joins or leaves it costs time for each of the others.
local FRONT_LENGTH = 256

Cache.opened.add(function() unsaved = {} end)

function Order.new(key, count, load, goes_before)
  return { key = key, count = count, front = {}, gone = 0, load = load, goes_before = goes_before }
end

-- The rows that are cached, from the first on.
function Order.front(order)
  local front, gone = order.front, order.gone
  if gone > 0 then
    for i = 1, #front do front[i] = front[i + gone] end
    order.gone = 0
  end
  return front
end

local last_score, last_score_text -- rows that move together mostly have one score

local function save(order)
  local added, removed, count = { nil, nil }, { nil }, 0
  for row, stored in pairs(order.moved) do
    local member = row.member
    if member then
      if row.score ~= last_score then last_score, last_score_text = row.score, string.format('%d', row.score) end
      added[count + 1], added[count + 2], count = last_score_text, member, count + 2
    end
    if stored and stored ~= member then removed[#removed + 1] = stored end
  end
  order.moved = nil
  -- Adding first keeps Redis from freeing the key and making it again.
  Db.write_all('ZADD', order.key, added)
  Db.write_all('ZREM', order.key, removed)
end

Phases.save.add(function()
  for i = 1, #unsaved do
    if unsaved[i].moved then save(unsaved[i]) end
    unsaved[i] = nil
  end
end)

-- The row at that place, from 1. If that must be read, so many more are read with it.
function Order.at(order, place, ahead)
  local row = order.front[order.gone + place]
  if row or place > order.count then return row end
  local front = Order.front(order)
  if order.moved then save(order) end
  local joins_front = place == #front + 1
  local rows = order.load(Db.read('ZRANGE', order.key, place - 1, place - 1 + (joins_front and ahead or 0)))
  for i = 1, joins_front and #rows or 0 do front[place + i - 1] = rows[i] end
  return rows[1]
end

-- Reads the first so many rows in one command, which is cheapest before any has moved.
function Order.read_ahead(order, count)
  local known = #order.front - order.gone
  if known < count then Order.at(order, known + 1, count - known + 16) end
end

-- Does nothing for a row that is not in the order.
function Order.remove(order, row)
  local moved = order.moved
  if not moved then
    moved = {}
    order.moved, unsaved[#unsaved + 1] = moved, order
  end
  if moved[row] == nil then moved[row] = row.member or false end
  if not row.member then return end
  if order.front[order.gone + 1] == row then
    order.gone = order.gone + 1
  else
    local front = Order.front(order)
    for i = 1, front[1] and not order.goes_before(front[#front], row) and #front or 0 do
      if front[i] == row then
        table.remove(front, i)
        break
      end
    end
  end
  order.count, row.member = order.count - 1, nil
end

-- Puts the row in its place in a sorted list.
function Order.insert_sorted(list, row, goes_before)
  local low, high = 1, #list + 1
  if high == 1 or goes_before(list[high - 1], row) then low = high end
  while low < high do
    local middle = (low + high - (low + high) % 2) / 2
    if goes_before(list[middle], row) then low = middle + 1 else high = middle end
  end
  table.insert(list, low, row)
end

-- For a row that Order.remove has been called for in this call, and that has its new `member` and `score`.
function Order.add(order, row)
  local length, goes_before = #order.front - order.gone, order.goes_before
  order.count = order.count + 1
  if length == order.count - 1 and length < FRONT_LENGTH
    or length > 0 and goes_before(row, order.front[#order.front]) then
    local front = Order.front(order)
    Order.insert_sorted(front, row, goes_before)
    if length >= FRONT_LENGTH then front[length + 1] = nil end
  end
end

return Order
