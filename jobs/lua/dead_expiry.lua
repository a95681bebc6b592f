-- Purges the jobs that have been dead for longer than `retention.dead`.

local Call = require('store/lua/call')
local Dead = require('jobs/lua/dead')
local Index = require('store/lua/index')
local Job = require('jobs/lua/job')
local Jobs = require('jobs/lua/jobs')
local Maintenance = require('store/lua/maintenance')
local Records = require('jobs/lua/records')

-- So many go even in a call that has spent its steps.
local EXPIRED_A_CALL, ALWAYS_EXPIRED = 64, 8

Maintenance.add(function()
  local keep_ms = Call.meta.dead > 0 and Dead.keep_ms() or Call.NEVER
  if keep_ms == Call.NEVER then return Call.NEVER end
  local ids = Index.due('died', Call.now - keep_ms, Call.is_spent() and ALWAYS_EXPIRED or EXPIRED_A_CALL)
  local next_at = math.min(Call.NEVER, Index.earliest('died', #ids) + keep_ms)
  for i, text in ipairs(Records.texts(ids)) do
    if i > ALWAYS_EXPIRED and Call.is_spent() then return Call.now end
    local job = Records.parse(text)
    Call.spend(3 + Job.extra_steps(job.extras))
    Jobs.purge(job)
  end
  return next_at
end)

return {}
