// What a client throws. Errors of the connection stay those of the Redis client.

class QueueError extends Error { name = "QueueError"; }
class InputError extends QueueError { name = "InputError"; }
class FullError extends QueueError { name = "FullError"; }
class WaitTimeout extends QueueError { name = "WaitTimeout"; }

class JobFailed extends QueueError {
  name = "JobFailed";

  /** @param {import("../types").JobRecord} job */
  constructor(job) {
    super(`job ${job.id} is ${job.state}${job.error ? `: ${job.error}` : ""}`);
    this.job = job;
  }
}

class RunFailed extends QueueError {
  name = "RunFailed";

  /** @param {import("../types").RunRecord} run */
  constructor(run) {
    super(`run ${run.id} is ${run.status}${run.error ? `: ${run.error}` : ""}`);
    this.run = run;
  }
}

class PushManyError extends QueueError {
  name = "PushManyError";

  /** @param {(string | null)[]} ids @param {Error} cause */
  constructor(ids, cause) {
    const pushed = ids.filter(Boolean).length;
    super(`${pushed} of ${ids.length} jobs were pushed; at index ${ids.indexOf(null)}: ${cause.message}`);
    this.ids = ids;
    this.cause = cause;
  }
}

/** The store's refusal that a Redis error stands for, or else that error. @param {any} error @returns {Error} */
function translated(error) {
  const [, code, message] = /^QUEUE_(\w+) (.*)/s.exec(error.message) ?? [];
  if (code) return new ({ INPUT: InputError, FULL: FullError }[code] ?? QueueError)(message);
  if (/Function not found/.test(error.message)) {
    return new QueueError("This Redis lacks queue's functions. Run `queue status` against it once to load them.");
  }
  return error;
}

module.exports = { FullError, InputError, JobFailed, PushManyError, QueueError, RunFailed, WaitTimeout, translated };
