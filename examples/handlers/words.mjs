// A warm handler that does up to `concurrency` jobs at once.
import { setTimeout as sleep } from "node:timers/promises";
import { serve } from "queue-client";

await serve(async ({ payload: { text, wait = 0 } }) => {
  await sleep(wait * 1000); // your API call goes here
  return { words: text.split(/\s+/).filter(Boolean).length };
});
