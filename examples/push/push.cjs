// Pushes a job with node-redis, and prints its id.
const { createClient } = require("redis");

async function main() {
  const redis = createClient({ url: process.env.QUEUE_REDIS_URL });
  await redis.connect();
  const payload = JSON.stringify({ text: "one two three" });
  const options = ["group", "tenant:acme", "unique", "document:7"];
  console.log(await redis.sendCommand(["FCALL", "queue_push", "1", "{queue}", "node", payload, ...options]));
  await redis.quit();
}

main();
