-- Jobs that are neither in a lane nor running, in the hash `jobs`:
--   state, tab, size of the result, newline, route, newline, entry, result
-- A result past INLINE_BYTES is in `blobs` instead, under the id and an r.

local Records = {}

function Records.text(job_state, route, entry, result)
  return job_state .. '\t' .. string.format('%d', #result) .. '\n' .. route.name .. '\n' .. entry
    .. (#result <= INLINE_BYTES and result or '')
end

function Records.parse(text)
  local job_state, size, route, entry_at = string.match(text, '^(%l+)\t(%d+)\n([^\n]*)\n()')
  size = tonumber(size)
  local entry_end = #text - (size <= INLINE_BYTES and size or 0)
  local job = Job.parse(Job.route(route), string.sub(text, entry_at, entry_end))
  job.state, job.result, job.result_size, job.record_size = job_state, string.sub(text, entry_end + 1), size, #text
  return job
end

function Records.get(id)
  local text = redis.call('HGET', prefix .. 'jobs', id)
  return text and Records.parse(text) or nil
end

function Records.get_all(ids)
  local jobs = {}
  for i, text in ipairs(ids[1] and redis.call('HMGET', prefix .. 'jobs', unpack(ids)) or {}) do
    jobs[i] = Records.parse(text)
  end
  return jobs
end

function Records.whole_result(job)
  return job.result_size > #job.result and redis.call('HGET', prefix .. 'blobs', job.id .. 'r') or job.result
end

-- Each state has an index of ids, `index:STATE`. That of `waiting` is the jobs that are aside.
function Records.put(job, job_state)
  redis.call('HSET', prefix .. 'jobs', job.id, Records.text(job_state, job.route, Job.entry(job), ''))
  Index.add('index:' .. job_state, job.id)
end

function Records.remove(job)
  redis.call('HDEL', prefix .. 'jobs', job.id)
  Index.remove('index:' .. job.state, job.id)
end
