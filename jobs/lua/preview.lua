-- A job with only the start of its payload and result, for a page that asks again and again.

local Functions = require('store/lua/functions')
local Hooks = require('jobs/lua/hooks')
local Job = require('jobs/lua/job')
local Jobs = require('jobs/lua/jobs')
local Records = require('jobs/lua/records')
local View = require('jobs/lua/view')

-- The most that a run's state, which a payload may lack, can have.
local MAX_STATE_BYTES = 16 * 1024 * 1024

-- queue_preview ID START_BYTES MAX_READ_BYTES
-- Returns the view, and then the size and the start of the payload and of the result. What may be larger than
-- MAX_READ_BYTES is not read: its start is '', and so is its size if only reading would tell it.
Functions.register('preview', 'reads', function(arguments)
  local job, start_bytes, max_read = Jobs.require(arguments[1]), tonumber(arguments[2]), tonumber(arguments[3])
  local view = View.with_history(job)
  view.due_in_ms = View.due_in_ms(job)
  local reply = { cjson.encode(view) }
  local function add(size, read)
    local bytes = (size or MAX_STATE_BYTES) <= max_read and read()
    table.insert(reply, tostring(bytes and #bytes or size or ''))
    table.insert(reply, bytes and string.sub(bytes, 1, start_bytes) or '')
  end
  add(not job.extras.shared and (job.extras.blob or #job.payload), function()
    local stored = Job.whole_payload(job)
    return Hooks.payload.first(job, stored) or stored
  end)
  local has_result = job.state == 'succeeded'
  add(has_result and job.result_size or 0, function() return has_result and Records.whole_result(job) or '' end)
  return reply
end)

return {}
