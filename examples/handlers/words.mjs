// A warm handler that does up to `concurrency` jobs at once.
import { Socket } from "node:net";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

async function handle({ text, wait = 0 }) {
  await sleep(wait * 1000); // your API call goes here
  return { words: text.split(/\s+/).filter(Boolean).length };
}

const replies = new Socket({ fd: 4, readable: false });
createInterface({ input: new Socket({ fd: 3, writable: false }) }).on("line", async (line) => {
  const { id, payload } = JSON.parse(line);
  let reply;
  try {
    reply = { id, ok: true, result: await handle(payload) };
  } catch (error) {
    reply = { id, ok: false, error: String(error) };
  }
  replies.write(`${JSON.stringify(reply)}\n`);
});
