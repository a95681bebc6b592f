-- The records of format 1. `index:STATE` had their ids alone, a record had no ending, and nothing said whose job had
-- left a unique key behind. A provider's delayed jobs were not counted.

local Accounts = require('budgets/lua/accounts')
local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Dead = require('jobs/lua/dead')
local Hashes = require('store/lua/hashes')
local Index = require('store/lua/index')
local Job = require('jobs/lua/job')
local Records = require('jobs/lua/records')
local Runs = require('workflow/lua/runs')

local OldRecords = {}

local RECORDS_A_CALL, KEYS_A_CALL = 200, 200
local STATES = { 'dead', 'delayed', 'cancelled', 'succeeded' }

-- Gives the record its ending. For a dead job, the start of its last wait is the nearest time that is known.
local function add_ending(job, text)
  local is_dead = job.state == 'dead'
  local at = is_dead and Job.waits_since(job.id, job.extras) or Records.end_of_bundle(job.state, job.id)
  local dated = string.gsub(text, '\n', string.format('\t%d\n', at), 1)
  Db.write('HSET', 'jobs', job.id, dated)
  if is_dead then return Dead.list(job, #dated, at) end
  Call.meta.kept_bytes = Call.meta.kept_bytes + #dated - #text
end

local function move(ids)
  for _, text in ipairs(Db.read('HMGET', 'jobs', unpack(ids))) do
    -- A push during the migration may have made a record give way.
    local job = text and Records.parse(text)
    if job then Index.add(Records.index_of(job.state), Records.member(job.route, job.id)) end
    if job and job.state == 'delayed' then Accounts.count_delayed_at_provider(job.route, 1) end
    if job and Records.HAS_ENDED[job.state] then add_ending(job, text) end
  end
end

OldRecords.indexing = {
  name = 'records',
  size = function()
    local size = 0
    for _, state in ipairs(STATES) do size = size + Db.read('ZCARD', 'index:' .. state) end
    return size
  end,
  step = function()
    for _, state in ipairs(STATES) do
      local ids = Index.after('index:' .. state, '', RECORDS_A_CALL)
      if ids[1] then
        move(ids)
        Db.write_all('ZREM', 'index:' .. state, ids)
        return #ids, ''
      end
    end
    return 0
  end,
}

local function group_of(id)
  local job = Records.get(id)
  if job then return job.route.group end
  return (Runs.get(id) or {}).group
end

OldRecords.naming_keys = {
  name = 'unique keys',
  size = function() return Db.read('HLEN', 'unique') end,
  step = function(cursor)
    local page, rest = Hashes.page('unique', cursor, KEYS_A_CALL)
    for i = 1, #page, 2 do
      local value = page[i + 1]
      local group = #value > Job.ID_LENGTH and not string.find(value, '\t', 1, true)
        and group_of(string.sub(value, 1, Job.ID_LENGTH))
      if group then Db.write('HSET', 'unique', page[i], value .. '\t' .. group) end
    end
    return #page / 2, rest
  end,
}

return OldRecords
