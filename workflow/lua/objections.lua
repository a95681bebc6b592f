-- Why a run cannot be cancelled, retried or purged. Each returns a sentence, or nothing if it can.

local Life = require('workflow/lua/life')
local Runs = require('workflow/lua/runs')

local Objections = {}

-- A run that has succeeded stays so, but may still have descendants to cancel.
function Objections.cancel(run)
  if Runs.is_unfinished(run) and not Life.stopped_in_chain(run) or run.status == 'succeeded' and run.live > 0 then
    return nil
  end
  return string.format('run %s has already ended: it is %s', run.id, (Life.stopped_in_chain(run) or run).status)
end

-- To resuming one of a run and its ancestors.
local function to_resuming(run)
  if run.undone then
    return string.format('run %s cannot be retried: %s has begun to compensate', run.id,
      run.undone == run.id and 'it' or 'its descendant ' .. run.undone)
  end
  local parent = run.excused and Runs.get(run.parent)
  if parent and (not Runs.is_in_step(run) or parent.work.has_failed and Runs.is_unfinished(parent)) then
    return string.format('run %s cannot be retried: run %s has gone on without it', run.id, parent.id)
  end
end

function Objections.retry(run)
  if run.status ~= 'failed' and not run.undo or Runs.is_unfinished(run) then
    return string.format('run %s is %s; only a failed run can be retried', run.id, run.status)
  end
  for _, each in ipairs(Runs.chain(run)) do
    if each.status == 'cancelled' and each ~= run then
      return string.format('its ancestor %s was cancelled', each.id)
    end
    local objection = (each == run or each.status == 'failed') and to_resuming(each)
    if objection then return objection end
  end
end

function Objections.purge(run)
  if run.undoing then
    return string.format('run %s is compensating; wait for that, or cancel the job that `queue workflow status` names',
      run.id)
  end
  if run.live > 0 then
    return string.format('run %s %s', run.id, Runs.is_unfinished(run) and 'is ' .. run.status .. '; cancel it first'
      or 'has descendants that are unfinished or compensating; cancel it first, or wait')
  end
  if run.index then
    return string.format('run %s is part of a step of run %s, and goes when that is purged', run.id, run.parent)
  end
end

return Objections
