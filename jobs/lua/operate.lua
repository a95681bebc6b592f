-- Pausing, and giving up on an answer. Both take CLIENT NUMBER first; see store/lua/once.lua.

local Accounts = require('budgets/lua/accounts')
local Answers = require('jobs/lua/answers')
local Call = require('store/lua/call')
local Once = require('store/lua/once')
local Reconsider = require('jobs/lua/reconsider')

-- queue_pause CLIENT NUMBER ACCOUNT MILLISECONDS
-- ACCOUNT is q or g and then the name. MILLISECONDS is how long, 'forever', or 0 to resume.
-- Returns 1 if it was paused before, else 0.
Once.register('pause', 'updates', function(arguments)
  local account = Accounts.get(arguments[3])
  local was = Accounts.is_paused(account)
  Accounts.pause_for(account, arguments[4] == 'forever' and Call.NEVER or tonumber(arguments[4]))
  Reconsider.reservations()
  return { was and '1' or '0' }
end)

-- queue_forget CLIENT NUMBER ID
-- The command no longer waits for this job's answer.
Once.register('forget', 'updates', function(arguments)
  Answers.leave(arguments[3])
  return {}
end)

return {}
