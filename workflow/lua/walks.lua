-- A walk carries what has happened to a run to its jobs and descendants; workflow/lua/walker.lua does that work.
-- A run's `walk` is { kind, cursor, after }: the cursor into its jobs while some are left, and the last child reached.
-- The index `walks` has the root's id and the run's, joined, for each walk. The kinds:
--   halt     withdraws unstarted jobs and fails descendants      cancel   cancels all jobs and descendants
--   resume   takes up the descendants that a halt has stopped    delete   leaves nothing
--   abandon  cancels the jobs or children of a step that has failed, after which the run goes to the step's on_error

local Call = require('store/lua/call')
local Hints = require('store/lua/hints')
local Index = require('store/lua/index')
local Runs = require('workflow/lua/runs')

local Walks = {}

-- `root_id` is needed only where the root may be gone already.
function Walks.start(run, kind, root_id)
  local has_jobs = kind ~= 'resume' and run.work and not run.work.workflow
  local member = run.walk and run.walk.member or (root_id or Runs.root(run).id) .. run.id
  run.walk = { kind = kind, member = member, cursor = has_jobs and '' or nil, after = '' }
  Index.add('walks', member)
  Call.meta.walking = true
  Hints.due(Call.now)
end

function Walks.is_under_way(root_id) return Index.after('walks', '', 1, root_id)[1] ~= nil end

return Walks
