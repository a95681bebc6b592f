-- Finding runs, newest first and a page a call. A filter is JSON with any of status, workflow, group, roots, and after
-- (an id). A page is read from the shortest list that the filter names, so other runs cost nothing.

local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Functions = require('store/lua/functions')
local Job = require('jobs/lua/job')
local Objections = require('workflow/lua/objections')
local RunViews = require('workflow/lua/run_views')
local Runs = require('workflow/lua/runs')

local RUNS_A_PAGE = 100
local LIST_LETTERS = { status = 's', workflow = 'w', group = 'g' }

-- Returns its key, and the text before each id.
local function shortest_list(filter)
  local key, prefix, shortest = 'run_index', '', Call.NEVER
  for field, letter in pairs(LIST_LETTERS) do
    local start = filter[field] and letter .. filter[field] .. '\t'
    local length = start and Db.read('ZLEXCOUNT', 'run_lists', '(' .. start, '(' .. start .. '~')
    if length and length < shortest then key, prefix, shortest = 'run_lists', start, length end
  end
  return key, prefix
end

local function matches(run, filter)
  for field in pairs(LIST_LETTERS) do
    if filter[field] and run[field] ~= filter[field] then return false end
  end
  return not (filter.roots and run.parent)
end

-- Returns the `after` to go on with or '', and then whatever `describe(run)` gives for each run.
local function page(filter, describe)
  local reply, key, prefix = { '' }, shortest_list(filter)
  local from = '(' .. prefix .. (filter.after or '~')
  for i, member in ipairs(Db.read('ZREVRANGEBYLEX', key, from, '(' .. prefix, 'LIMIT', 0, RUNS_A_PAGE)) do
    local id = string.sub(member, -Job.ID_LENGTH)
    local run = Runs.find(id)
    reply[#reply + 1] = run and matches(run, filter) and describe(run) or nil
    if i == RUNS_A_PAGE or Call.is_spent() then
      reply[1] = id
      break
    end
  end
  return reply
end

-- queue_run_list FILTER
-- A page of views.
Functions.register('run_list', 'reads', function(arguments)
  return page(cjson.decode(arguments[1]), function(run) return cjson.encode(RunViews.of(run)) end)
end)

local SUITS = {
  cancel = Runs.is_unfinished,
  retry = function(run) return run.status == 'failed' end,
  purge = function(run) return not Runs.is_unfinished(run) end,
}

-- A retry reaches only the descendants that it waits for or has halted.
local function is_reached_from_parent(run, action)
  if action ~= 'retry' or run.status == 'succeeded' then return true end
  return not run.undone and (Runs.is_in_step(run) or not run.index and run.halted)
end

local function selected(run, action)
  local goes_with = {}
  for _, each in ipairs(Runs.chain(run)) do
    if not each.parent or not is_reached_from_parent(each, action) then break end
    goes_with[#goes_with + 1] = each.parent
  end
  Call.spend(#goes_with / 2)
  return cjson.encode({ id = run.id, objection = Objections[action](run), goes_with = goes_with })
end

-- queue_run_select REQUEST
-- A page of the runs that an action is for. workflow/bulk.hpp has the request, a filter with more keys, and the reply.
Functions.register('run_select', 'reads', function(arguments)
  local request = cjson.decode(arguments[1])
  local action = request.action
  if request.id then return { '', selected(Runs.require(request.id), action) } end
  return page(request, function(run) return SUITS[action](run) and selected(run, action) end)
end)

return {}
