// What a client can do. ../types.d.ts describes each method.
/** @import * as Types from "../types" */
const { setTimeout: sleep } = require("node:timers/promises");
const { InputError, JobFailed, PushManyError, RunFailed, WaitTimeout, translated } = require("./errors.js");
const { fcallThrough } = require("./fcall.js");
const { fieldsOf, jobRecord, jobWords, optionWords, payloadWord, runRecord, snakeCase } = require("./wire.js");

const BATCH_JOBS = 200;
const SHORTEST_PAUSE_MS = 5, LONGEST_PAUSE_MS = 1000;

/**
 * Each pause is a quarter of the time waited so far, so a quick job is seen soon and a long one costs few calls.
 * @template Seen
 * @param {string} subject
 * @param {() => Promise<Seen>} look
 * @param {(seen: Seen) => boolean} goesOn
 * @param {Types.WaitOptions} options
 */
async function wait(subject, look, goesOn, { timeout = Infinity, signal }) {
  if (typeof timeout !== "number" || Number.isNaN(timeout)) {
    throw new TypeError(`timeout must be a number of seconds, not ${timeout}`);
  }
  const begun = performance.now();
  for (;;) {
    const seen = await look().catch((error) => {
      if (!(error instanceof InputError)) throw error;
      throw new InputError(`${error.message}; one that has ended is kept only as long as [retention] says`);
    });
    if (!goesOn(seen)) return seen;
    const waited = performance.now() - begun, left = timeout * 1000 - waited;
    if (left <= 0) throw new WaitTimeout(`${subject} has not ended after ${timeout} s`);
    await sleep(Math.min(Math.max(waited / 4, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS, left), null, { signal });
  }
}

class Client {
  #fcall;

  /** @param {Types.RedisClient} redis @param {{ namespace?: string }} options */
  constructor(redis, { namespace } = {}) {
    this.#fcall = fcallThrough(redis, `{${namespace || process.env.QUEUE_NAMESPACE || "queue"}}`);
  }

  /** @param {string} name @param {(string | Buffer)[]} words */
  async #call(name, ...words) {
    try {
      return await this.#fcall(name, words);
    } catch (error) {
      throw translated(error);
    }
  }

  /** @param {string} handler @param {unknown} [payload] @param {Types.PushOptions} [options] */
  async push(handler, payload, options) {
    return String(await this.#call("queue_push", ...jobWords({ ...options, handler, payload })));
  }

  /** @param {Iterable<Types.NewJob>} jobs */
  async pushMany(jobs) {
    const calls = Array.from(jobs, jobWords);
    /** @type {any[]} */
    const ids = calls.map(() => null);
    for (let first = 0; first < calls.length; first += BATCH_JOBS) {
      const outcomes = await Promise.allSettled(calls.slice(first, first + BATCH_JOBS).map(async (words, at) => {
        ids[first + at] = String(await this.#call("queue_push", ...words));
      }));
      const refusal = outcomes.find((outcome) => outcome.status === "rejected");
      if (refusal) throw new PushManyError(ids, refusal.reason);
    }
    return ids;
  }

  /** @param {string} id */
  async job(id) { return jobRecord(await this.#call("queue_job", id)); }

  /** @param {string} id @param {Types.WaitOptions & { raw?: boolean }} options @returns {Promise<any>} */
  async result(id, options = {}) {
    const job = await wait(`job ${id}`, () => this.job(id),
      ({ state }) => ["waiting", "delayed", "running"].includes(state), options);
    if (job.state !== "succeeded") throw new JobFailed(job);
    const result = job.result ?? Buffer.alloc(0);
    return options.raw ? result : JSON.parse(String(result) || "null");
  }

  /** @param {string} workflow @param {object} [state] @param {Types.StartOptions} options */
  async start(workflow, state, options = {}) {
    return String(await this.#call("queue_start", workflow, payloadWord(state ?? {}), ...optionWords(options)));
  }

  /** @param {string} run @param {string} event @param {object} [data] @param {{ step?: string | null }} options */
  async signal(run, event, data, options = {}) {
    await this.#call("queue_signal", run, event, payloadWord(data ?? {}), ...optionWords(options));
  }

  /** @param {string} id */
  async run(id) { return runRecord(await this.#call("queue_run", id)); }

  /** @param {string} id @param {Types.WaitOptions} options */
  async runResult(id, options = {}) {
    const run = await wait(`run ${id}`, () => this.run(id),
      ({ status }) => ["running", "waiting"].includes(status), options);
    if (run.status !== "succeeded") throw new RunFailed(run);
    return run.state;
  }

  /** @param {{ group?: string, queue?: string }} owner @param {string[]} words @returns {Promise<Types.Settings>} */
  async #limit(owner, words) {
    const ownerWords = optionWords(owner);
    if (ownerWords.length !== 2) throw new InputError("give either a group or a queue");
    return fieldsOf(await this.#call("queue_limit", ...ownerWords, ...words));
  }

  /** @param {string} group @param {string | null} plan */
  async setPlan(group, plan) {
    if (plan === undefined) throw new TypeError("give a plan, or null for none");
    return this.#limit({ group }, plan === null ? ["clear", "plan"] : ["plan", plan]);
  }

  /** @param {Types.LimitOwner & Types.Limits} limits */
  async setLimits({ group, queue, ...limits }) { return this.#limit({ group, queue }, optionWords(limits)); }

  /** @param {Types.LimitOwner & { keys?: string[] }} what */
  async clearLimits({ group, queue, keys, ...others }) {
    // To the store, `clear` with no key means all, which neither a misspelt `keys` nor an empty list does.
    const [unknown] = Object.keys(others);
    if (unknown) throw new InputError(`there is no option "${unknown}"; there are: group, keys, queue`);
    return this.#limit({ group, queue }, keys?.length === 0 ? [] : ["clear", ...(keys ?? []).map(snakeCase)]);
  }

  /** @param {string} name @param {Types.NewJob} job @param {Types.ScheduleOptions} options */
  async setSchedule(name, job, options) {
    await this.#call("queue_schedule_set", name, ...jobWords(job), ...optionWords(options));
  }

  /** @param {string} name */
  async removeSchedule(name) { return await this.#call("queue_schedule_remove", name) === 1; }
}

module.exports = { Client };
