-- The queues that a claim should look into, by their turns: the sorted set `active`, counted in `meta.active`.

local Accounts = require('budgets/lua/accounts')
local Cache = require('store/lua/cache')
local CachedRows = require('store/lua/cached_rows')
local Call = require('store/lua/call')
local Deferrals = require('budgets/lua/deferrals')
local Hints = require('store/lua/hints')
local Limiter = require('budgets/lua/limiter')
local Limits = require('budgets/lua/limits')
local Order = require('store/lua/order')
local Phases = require('store/lua/phases')

local Queues = {}
local active
local unlisted -- the queues whose place in `active` may be out of date
local listed_before -- for those that this call has listed or taken off: whether they were listed as it began

local QUEUES_A_READ = 32

local QUEUES = CachedRows.define({
  letter = 'q',
  fields = {
    'sets', 'ready', -- how many lane sets it has, and how many of them have a ready lane
    'round', -- see jobs/lua/turns.lua
    'turn', 'score', -- its turn, and that under which it is in `active`
    'behind', -- see jobs/lua/bottlenecks.lua
  },
  blank = function(name) return { id = name, sets = 0, ready = 0, round = 0 } end,
  loaded = function(queue) queue.member = queue.score and queue.id end,
  is_blank = function(queue) return queue.sets == 0 end,
  tally = function(queue)
    if queue.sets == 0 then queue.round, queue.turn, queue.behind = 0, nil, nil end
  end,
})

Queues.get, Queues.change = QUEUES.get, QUEUES.change

local function goes_before(a, b) return a.score < b.score end

Cache.opened.add(function()
  local cached = Cache.table(Queues)
  cached.active = cached.active or Order.new('active', Call.meta.active, QUEUES.get_all, goes_before)
  active, unlisted, listed_before = cached.active, {}, {}
end)

-- Has the queue's place in `active` looked at again.
function Queues.touch(queue) unlisted[queue] = true end

-- Sends the queue to the back.
function Queues.served(queue)
  if active.count > 1 then queue.turn = Call.next_number() end
  QUEUES.change(queue)
  unlisted[queue] = true
end

local function is_open(queue)
  local account = Accounts.get('q' .. queue.id)
  if not (account.paused_until or account.reservations or Limits.of(account).any) then return true end
  local closed, slots, setting, rate = Limiter.closed(account), Limiter.slots(account)
  if slots <= 0 and rate then Accounts.open_at(account, Limiter.opens(account, nil, rate)) end
  -- Claims must look into a full queue whose lane sets compete for its slots, as only a claim reserves one.
  if not closed and (slots > 0 or queue.ready > 1) then return true end
  if queue.score or not queue.turn then Deferrals.count_for(account, closed or setting) end
  return false
end

local function list(queue)
  local open = queue.ready > 0 and is_open(queue)
  if queue.ready > 0 and not queue.turn then
    -- A queue that was empty has only new lanes, which send their own hint.
    queue.turn, listed_before[queue] = Call.next_number(), true
    QUEUES.change(queue)
  end
  local score = open and queue.turn or nil
  if score == queue.score then return end
  if listed_before[queue] == nil then listed_before[queue] = queue.score ~= nil end
  Order.remove(active, queue)
  queue.score, queue.member = score, score and queue.id
  if score then Order.add(active, queue) end
  Call.meta.active = active.count
  QUEUES.change(queue)
end

-- Brings `active` up to date.
function Queues.settle()
  for queue in pairs(unlisted) do
    unlisted[queue] = nil
    list(queue)
  end
end

-- The queue at that place of `active`, from 1.
function Queues.active(place) return Order.at(active, place, QUEUES_A_READ) end

-- Those of its first queues that are at hand.
function Queues.active_front() return Order.front(active) end

Phases.rank.add(function()
  Queues.settle()
  for queue, was_listed in pairs(listed_before) do
    listed_before[queue] = nil
    -- No claim looks at a queue that is not listed, so none can have marked its account as blocked.
    if queue.score and not was_listed then Hints.wake() end
  end
end)

return Queues
