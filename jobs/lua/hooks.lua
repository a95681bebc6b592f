-- Where a feature joins in a job's life. The feature marks its jobs with a key of its own in their extras, and its
-- listeners ignore the others. For speed, a plain job (jobs/lua/job.lua) is claimed, and succeeds, without any hook.

local Hook = require('store/lua/hook')

return {
  -- (route, extras_text, terms, payload): a push with terms has come; see jobs/lua/push.lua. If a job that is there
  -- already stands for it, return that job's id.
  absorb = Hook.new(),
  -- (job, terms): a push for which Terms.are_timed has made a job, which is nowhere yet. May add to its extras.
  pushed = Hook.new(),
  -- (job): a delayed job is due. Return for how many more milliseconds it must be delayed, if any.
  delay_ended = Hook.new(),
  -- (extras, cost, claim, id): limits admit the job, and a claim is about to take it at that cost. To stop that, return
  -- a function(job) that takes the job out of its lane. It is called once the job is at the head.
  may_start = Hook.new(),
  -- (extras, cost, claim, id): the claim has taken the job. May append to `claim.parts`, add to `claim.bytes` and set
  -- `claim.limited`.
  started = Hook.new(),
  -- (job, outcome): an attempt is over, and its limits are free. Return true after moving the job somewhere yourself.
  attempt_ended = Hook.new(),
  -- (job, result): the job has ended: succeeded, failed, dead or cancelled. One cancelled as it runs `lingers`.
  ended = Hook.new(),
  -- (job, outcome): the process of a job that lingered is gone.
  process_gone = Hook.new(),
  -- (job): an unfinished job has been purged. Its state reads as cancelled.
  withdrawn = Hook.new(),
  -- (job): an operator wants a dead job cancelled. Return true if it holds something that this would free.
  may_cancel_dead = Hook.new(),
  -- (job, how): a dead job has been 'cancelled' or 'purged'. It has `ended` before, and does not again.
  dismissed = Hook.new(),
  -- (job): an operator wants a dead job retried. To refuse that, return a sentence that says why.
  may_retry = Hook.new(),
  -- (job): a dead job is about to wait again, with fresh attempts.
  revived = Hook.new(),
  -- (id): the job is in none of the usual places. Return it if you hold it.
  find = Hook.new(),
  -- (job, payload): return the payload to show, if it is not the one stored.
  payload = Hook.new(),
  -- (claimant): for `work --once`. Return true if waiting could give this pool a job that is in no lane yet.
  pending = Hook.new(),
}
