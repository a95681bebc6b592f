-- Where a feature joins in a job's life. The feature marks its jobs with a key of its own in their extras, and its
-- listeners ignore the others. For speed, a job that has no extras is claimed, and succeeds, without any hook.

local Hook = require('store/lua/hook')

return {
  -- (extras, cost, claim, id): limits admit the job, and a claim is about to take it at that cost. To stop that, return
  -- a function(job) that takes the job out of its lane. It is called once the job is at the head.
  may_start = Hook.new(),
  -- (extras, cost, claim, id): the claim has taken the job. May append to `claim.parts` and add to `claim.bytes`.
  started = Hook.new(),
  -- (job, outcome): an attempt is over, and its limits are free. Return true after moving the job somewhere yourself.
  attempt_ended = Hook.new(),
  -- (job, result): the job has its final state: succeeded, dead or cancelled.
  ended = Hook.new(),
  -- (job): an unfinished job has been purged. Its state reads as cancelled.
  withdrawn = Hook.new(),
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
