-- A handler's `on_dead`: each death pushes one job, which has `tells_of_death` in its extras.

local FollowUps = require('jobs/lua/follow_ups')
local Hooks = require('jobs/lua/hooks')
local Limits = require('budgets/lua/limits')

local function payload_for(job)
  local route, extras, json = job.route, job.extras, cjson.encode
  return string.format('{"id":"%s","handler":%s,"queue":%s,"group":%s,"error":%s,"attempts":%d}', job.id,
    json(route.handler), json(route.queue), json(route.group or cjson.null), json(extras.error or cjson.null),
    extras.attempts or 0)
end

-- Where the policies in force disagree, as in a rolling deploy, the first that names a handler counts.
Hooks.ended.add(function(job)
  if job.state ~= 'dead' or job.extras.tells_of_death then return end
  for _, definition in ipairs(Limits.definitions(job.route.handler)) do
    if definition.on_dead then
      local extras = { tells_of_death = true, traceparent = job.extras.traceparent }
      return FollowUps.push(job.route, definition.on_dead, extras, payload_for(job))
    end
  end
end)

return {}
