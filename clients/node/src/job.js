// A job as a warm handler sees it, and the lines that it writes to its worker.
const { inspect } = require("node:util");
const { withCamelKeys } = require("./wire.js");

const ERROR_LENGTH = 2048;
const MOST_TOKENS = 1e9;
const LONGEST_DELAY = 36_500 * 86_400;

class PermanentError extends Error { name = "PermanentError"; }

class PutOff extends Error {
  name = "PutOff";

  /** @param {number} seconds */
  constructor(seconds, reason = "put off", { pause = false } = {}) {
    super(reason);
    if (!(seconds <= LONGEST_DELAY)) throw new RangeError(`a put-off takes seconds, up to 36,500 days, not ${seconds}`);
    this.seconds = Math.max(0, seconds);
    this.pause = Boolean(pause);
  }
}

/** @param {unknown} error */
function failure(error) {
  if (error instanceof PutOff) {
    return { error: error.message, retry_after: `${error.seconds.toFixed(6)}s`, pause: error.pause };
  }
  // An error's other properties stay out, since those of an HTTP client hold the request's credentials.
  const text = error instanceof Error ? error.stack ?? String(error) : inspect(error);
  // The round trip mends a character that the cut has halved.
  return { error: Buffer.from(text.slice(0, ERROR_LENGTH)).toString(), retry: !(error instanceof PermanentError) };
}

/** A replacer that refuses what JSON.stringify would drop, empty or turn into null.
 * @param {string} _ @param {unknown} value */
function onlyJson(_, value) {
  const isLost = typeof value === "number" ? !Number.isFinite(value)
    : ["function", "symbol"].includes(typeof value) || [Map, Set, Promise].some((type) => value instanceof type);
  if (isLost) throw new TypeError(`cannot serialize ${inspect(value, { depth: -1 })} as JSON`);
  return value;
}

/**
 * Runs the job of a line, and replies.
 * @param {string} line
 * @param {(job: import("../types").Job) => unknown} handle
 * @param {(line: string) => void} write
 */
async function answer(line, handle, write) {
  const fields = withCamelKeys(JSON.parse(line));
  /** @param {object} message */
  const say = (message) => write(`${JSON.stringify({ id: fields.id, ...message }, onlyJson)}\n`);
  /** @type {number | undefined} */
  let tokens;
  /** @type {import("../types").Job} */
  const job = {
    ...fields,
    // A line without its key would be a bad reply, and JSON.stringify drops what it cannot write.
    progress: (value) => say({ progress: JSON.parse(JSON.stringify(value) ?? "null") }),
    log: (text) => say({ log: String(text) }),
    reportTokens(count) {
      if (!Number.isInteger(count) || count < 0 || count > MOST_TOKENS) {
        throw new RangeError(`tokens must be a whole number from 0 to ${MOST_TOKENS}, not ${count}`);
      }
      tokens = count;
    },
  };
  try {
    say({ ok: true, result: await handle(job) ?? null, tokens });
  } catch (error) {
    say({ ok: false, ...failure(error), tokens });
  }
}

module.exports = { PermanentError, PutOff, answer };
