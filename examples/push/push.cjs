// Pushes a job through node-redis, and prints its id.
const { Client } = require("queue-client");
const { createClient } = require("redis");

async function main() {
  const url = new URL(process.env.QUEUE_REDIS_URL ?? "");
  // Inside a handler, the private store has a unix:// URL.
  const socket = { path: decodeURIComponent(url.pathname) };
  const redis = createClient(url.protocol === "unix:" ? { socket } : { url: url.href });
  await redis.connect();
  const client = new Client(redis);
  console.log(await client.push("node", { text: "one two three" }, { group: "tenant:acme", unique: "document:7" }));
  await redis.quit();
}

main();
