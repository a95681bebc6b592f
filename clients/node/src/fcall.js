// FCALL through each kind of Redis client, with replies as bytes.

// RESP's type byte for a bulk string, by which node-redis maps replies from version 5 on.
const BULK_STRING = "$".charCodeAt(0);

/**
 * @param {any} redis
 * @param {string} key
 * @returns {(name: string, words: (string | Buffer)[]) => Promise<any>}
 */
function fcallThrough(redis, key) {
  if (redis?.callBuffer) return (name, words) => redis.callBuffer("fcall", name, 1, key, ...words);
  if (redis?.withTypeMapping) {
    const binary = redis.withTypeMapping({ [BULK_STRING]: Buffer });
    return (name, words) => binary.fCall(name, { keys: [key], arguments: words });
  }
  if (redis?.commandOptions) {
    return (name, words) => redis.sendCommand(["FCALL", name, "1", key, ...words], { returnBuffers: true });
  }
  throw new TypeError("give a client of ioredis, or of node-redis 4 or later (for a cluster, 5 or later)");
}

module.exports = { fcallThrough };
