-- A job's history: its first attempt and its last ten. Times are of Call.now, from the claim to the outcome.
-- Those that did not succeed are the list `history` in its extras, each as { outcome, host, start, end, error }. An
-- error is shortened, and is `true` if the next attempt's is the same. A success is in its record's ending, so that a
-- plain job stays plain.

local Call = require('store/lua/call')
local Clock = require('store/lua/clock')
local Job = require('jobs/lua/job')

local History = {}

local KEPT = 11
local ERROR = 5
-- An error starts with how the process ended, and a traceback ends with its cause.
local HEAD_BYTES, TAIL_BYTES, STDOUT_BYTES = 128, 384, 128
local GAP = ' [...] '

-- Whole characters only, as a worker refuses extras that are not UTF-8.
local function without_middle(text, head, tail)
  if #text <= head + #GAP + tail then return text end
  return string.gsub(string.sub(text, 1, head), '[\192-\255][\128-\191]*$', '') .. GAP
    .. string.match(string.sub(text, -tail), '^[\128-\191]*(.*)')
end

-- The end of stdout follows that of stderr (worker/runners/outcomes.cpp), and must not crowd it out.
local function shortened(text)
  local _, cut = string.find(text, '; stdout: ', 1, true)
  if not cut then return without_middle(text, HEAD_BYTES, TAIL_BYTES) end
  return without_middle(string.sub(text, 1, cut), HEAD_BYTES, TAIL_BYTES)
    .. without_middle(string.sub(text, cut + 1), 0, STDOUT_BYTES)
end

-- Where and when the ticket's jobs were claimed. The host is '' for a worker of release 0.1.0.
function History.start_of(ticket) return ticket.worker.pool.host or '', Clock.from_steady(ticket.at) end

-- For a job whose attempt ends now, with any outcome but `succeeded`.
function History.add(job, outcome, cause)
  local history, host, started_at = job.extras.history or {}, History.start_of(job.ticket)
  local last, text = history[#history], cause and shortened(cause)
  if text and last and last[ERROR] == text then last[ERROR] = true end
  history[#history + 1] = { outcome, host, started_at, Call.now, text }
  if #history > KEPT then
    local dropped = table.remove(history, 2)
    if history[1][ERROR] == true then history[1][ERROR] = dropped[ERROR] end
  end
  job.extras.history = history
  Call.spend(Job.extra_steps(job.extras))
end

-- The ending (see jobs/lua/records.lua) for all jobs of the ticket's claim that succeed now.
function History.success(ticket)
  return string.format('\t%d\t%d\t%s', Call.now, math.max(0, Clock.steady - ticket.at), ticket.worker.pool.host or '')
end

local function shown(outcome, host, started_at, ended_at, text)
  return { outcome = outcome, error = text or cjson.null, host = host ~= '' and host or cjson.null,
    started_at_ms = Clock.wall(started_at), ended_at_ms = Clock.wall(ended_at) }
end

-- As users see it, oldest first; or nil. The job's own error is shown whole.
function History.of(job)
  local stored, whole, attempts, text = job.extras.history or {}, job.extras.error, {}, nil
  local short = whole and shortened(whole)
  for i = #stored, 1, -1 do
    local outcome, host, started_at, ended_at, own = unpack(stored[i])
    if own ~= true then text = own end
    attempts[i] = shown(outcome, host, started_at, ended_at, text)
    if text and text == short then attempts[i].error, short = whole, nil end
  end
  local ending = job.state == 'succeeded' and (job.ticket and History.success(job.ticket) or job.ending) or ''
  local ended_at, took, host = string.match(ending, '^\t(%d+)\t(%d+)\t(.*)')
  if ended_at then attempts[#attempts + 1] = shown('succeeded', host, ended_at - took, tonumber(ended_at)) end
  if #attempts > KEPT then table.remove(attempts, 2) end
  return attempts[1] and attempts
end

return History
