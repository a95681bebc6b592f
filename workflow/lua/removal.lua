-- The runs of a group that is being removed; see jobs/lua/removal.lua. None compensates, as that would make new jobs.

local Call = require('store/lua/call')
local Compensation = require('workflow/lua/compensation')
local Db = require('store/lua/db')
local Index = require('store/lua/index')
local Job = require('jobs/lua/job')
local Life = require('workflow/lua/life')
local Objections = require('workflow/lua/objections')
local Removal = require('jobs/lua/removal')
local Runs = require('workflow/lua/runs')
local Walker = require('workflow/lua/walker')
local Walks = require('workflow/lua/walks')

local RUNS_A_STEP = 32

local function list_of(removal) return 'g' .. removal.group .. '\t' end

local function stop(run)
  if run.undo then run.undo.left = 0 end
  if run.work then run.work.undoable = nil end
  Db.write('ZREM', 'moves', run.id)
  if Runs.is_unfinished(run) then Life.stop(run, 'cancelled') else Compensation.carry_on(run) end
  Call.spend(6)
end

-- Newest first, so that no run is cancelled by its parent, which would have it compensate.
Removal.add('stop', function(removal, cursor)
  local list = list_of(removal)
  local members = Db.read('ZREVRANGEBYLEX', 'run_lists', '(' .. (cursor ~= '' and cursor or list .. '~'), '(' .. list,
    'LIMIT', 0, RUNS_A_STEP)
  for _, member in ipairs(members) do
    local run = Runs.find(string.sub(member, -Job.ID_LENGTH))
    if run then removal.count('runs') end
    if run and not removal.is_dry then stop(run) end
  end
  return members[RUNS_A_STEP]
end)

-- Returns whether the run must be looked at again, after the walks that each call carries on.
local function erase(run)
  local root = Runs.root(run)
  if root.parent or Walks.is_under_way(root.id) then return true end
  local goes_with_parent = run.parent and Runs.get(run.parent).group == run.group
  if goes_with_parent or Objections.purge(run) then return false end
  Walker.delete(run)
  return true
end

Removal.add('erase', function(removal, cursor)
  local members, is_busy = Index.after('run_lists', cursor, RUNS_A_STEP, list_of(removal)), false
  for _, member in ipairs(members) do is_busy = erase(Runs.get(string.sub(member, -Job.ID_LENGTH))) or is_busy end
  return is_busy and cursor or members[RUNS_A_STEP]
end)

return {}
