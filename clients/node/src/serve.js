// The loop of a warm handler: jobs from descriptor 3, replies to descriptor 4.
const { fstatSync, writeFileSync } = require("node:fs");
const { Socket } = require("node:net");
const { answer } = require("./job.js");

const JOBS = 3, REPLIES = 4;

/** @param {number} descriptor */
function isPipe(descriptor) {
  try {
    return fstatSync(descriptor).isFIFO();
  } catch {
    return false;
  }
}

/** Synchronous, so that progress arrives while a handler computes. @param {string} line */
const write = (line) => writeFileSync(REPLIES, line);

/** @param {(job: import("../types").Job) => unknown} handle */
async function serve(handle) {
  if (typeof handle !== "function") throw new TypeError("serve takes the function that handles a job");
  if (!isPipe(JOBS) || !isPipe(REPLIES)) {
    throw new Error("descriptors 3 and 4 are not a worker's pipes: name this program in a handler with "
      + 'mode = "warm", and try it with `queue run HANDLER`');
  }
  const unanswered = new Set();
  let begun = "";
  // Newer versions of readline also end a line at U+2028, which JSON may hold as it is.
  for await (const chunk of new Socket({ fd: JOBS, writable: false }).setEncoding("utf8")) {
    const lines = chunk.split("\n");
    lines[0] = begun + lines[0];
    begun = lines.pop();
    for (const line of lines) {
      const answered = answer(line, handle, write).finally(() => unanswered.delete(answered));
      unanswered.add(answered);
    }
  }
  await Promise.all(unanswered);
}

module.exports = { serve };
