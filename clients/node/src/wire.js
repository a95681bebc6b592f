// JavaScript's values as the arguments of FCALL, and its replies as JavaScript's values.

const JOB_NUMBERS = /^(attempts|interruptions|priority|limit|cost|tokens|\w+Ms|\w+Bytes)$/;

/** @param {string} name */
const snakeCase = (name) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

/** @param {string} name */
const camelCase = (name) => name.replace(/_([a-z])/g, (_, letter) => letter.toUpperCase());

/** @param {object} fields @returns {any} */
const withCamelKeys = (fields) =>
  Object.fromEntries(Object.entries(fields).map(([name, value]) => [camelCase(name), value]));

/** @param {unknown} payload */
function payloadWord(payload) {
  if (payload instanceof Uint8Array) return Buffer.from(payload.buffer, payload.byteOffset, payload.byteLength);
  if (payload === undefined) return "";
  const json = JSON.stringify(payload);
  if (json === undefined) throw new TypeError(`a ${typeof payload} cannot be sent as JSON`);
  return json;
}

/** @param {unknown} value */
function word(value) {
  if (value instanceof Date) return value.toISOString();
  return typeof value === "number" && !Number.isInteger(value) ? value.toFixed(6) : String(value);
}

/** The store refuses a name that it does not know. @param {object} options */
const optionWords = (options) => Object.entries(options)
  .flatMap(([name, value]) => (value === undefined || value === null ? [] : [snakeCase(name), word(value)]));

/** @param {import("../types").NewJob} job */
function jobWords({ handler, payload, ...options }) {
  if (typeof handler !== "string") throw new TypeError(`a job's handler must be a string, not ${handler}`);
  return [handler, payloadWord(payload), ...optionWords(options)];
}

/**
 * Makes an object of field, value, ...
 * @param {(Buffer | null)[]} reply
 * @param {(value: Buffer, name: string) => unknown} read
 * @returns {any}
 */
function fieldsOf(reply, read = String) {
  const entries = [];
  for (let at = 0; at < reply.length; at += 2) {
    const name = camelCase(String(reply[at])), value = reply[at + 1];
    entries.push([name, value ? read(value, name) : null]);
  }
  return Object.fromEntries(entries);
}

/** @param {Buffer} value @param {string} name */
function jobField(value, name) {
  if (name === "payload" || name === "result") return value;
  if (name === "progress") return JSON.parse(String(value));
  if (name === "history") return JSON.parse(String(value)).map(withCamelKeys);
  return JOB_NUMBERS.test(name) ? Number(String(value)) : String(value);
}

/** @param {Buffer[]} reply @returns {import("../types").JobRecord} */
function jobRecord(reply) {
  const job = fieldsOf(reply, jobField);
  return { ...job, discard: Boolean(job.discard) };
}

/** @param {Buffer[]} reply @returns {import("../types").RunRecord} */
const runRecord = (reply) =>
  fieldsOf(reply, (value, name) => (name === "state" ? JSON.parse(String(value)) : String(value)));

module.exports = { fieldsOf, jobRecord, jobWords, optionWords, payloadWord, runRecord, snakeCase, withCamelKeys };
