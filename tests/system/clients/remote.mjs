// Makes the calls of the Node library that test_clients.py writes to stdin: remote.mjs PACKAGE URL NAMESPACE
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const [name, url, namespace] = process.argv.slice(2);
const require = createRequire(import.meta.url);
const { Client } = require("../../../clients/node/src/index.js");
const library = require(name);
const redis = name === "ioredis" ? new library.Redis(url) : library.createClient({ url });
if (name === "redis") await redis.connect();
const client = new Client(redis, { namespace });

const revived = (_, value) => (value?.hex ? Buffer.from(value.hex, "hex") : value?.iso ? new Date(value.iso) : value);

for await (const line of createInterface({ input: process.stdin })) {
  const [method, ...given] = JSON.parse(line, revived);
  const outcome = await client[method](...given).then((value) => ({ value: value ?? null }),
    (error) => ({ error: { ...error, message: error.message, cause: error.cause?.name } }));
  console.log(JSON.stringify(outcome));
}
process.exit();
