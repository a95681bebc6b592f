// `queue_client.mjs COUNT` pushes jobs 10 ms apart through FCALL, with the Redis client that BullMQ uses.
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";

const Redis = createRequire(`${process.env.BENCH_MODULES}/`)("ioredis");
const now = () => Number(process.hrtime.bigint()) / 1e9;

const redis = new Redis({ host: "127.0.0.1", port: Number(process.env.BENCH_PORT) });
await redis.ping();
for (let i = 0; i < Number(process.argv[2]); i++) {
  const payload = { i, kind: "paced", sent: now(), to: "user@example.com" };
  await redis.fcall("queue_push", 1, "{queue}", "job", JSON.stringify(payload));
  await sleep(10);
}
await redis.quit();
