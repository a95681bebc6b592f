// A warm handler that does what its payload says.
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { PermanentError, PutOff, serve } from "queue-client";

function recurse(depth) {
  if (!depth) throw new Error("deep \udcff");
  recurse(depth - 1);
}

await serve(async (job) => {
  job.log(`doing ${job.payload.do}`);
  job.progress(undefined);
  job.progress({ page: 3 });
  while (job.payload.do === "hold" && !existsSync("gate")) await sleep(20);
  switch (job.payload.do) {
    case "fail": throw new Error(`no luck${"!".repeat(5000)}`);
    case "fail deep": return recurse(100);
    case "escape": throw null;
    case "exit": throw "enough";
    case "return NaN": return [NaN];
    case "give up": throw new PermanentError("no such document");
    case "put off": throw new PutOff(3600, "rate limited", { pause: true });
    case "put off badly": throw new PutOff(NaN);
    case "count badly": return job.reportTokens(-1);
    case "return no JSON": return 1n;
  }
  job.reportTokens(7);
  return [job.payload.text, job.attempt, job.maxAttempts, job.group, job.traceparent];
});
