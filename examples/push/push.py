"""Pushes a job with redis-py, and prints its id."""
import json
import os

from redis import Redis

redis = Redis.from_url(os.environ["QUEUE_REDIS_URL"], decode_responses=True)
payload = json.dumps({"text": "one two three"})
print(redis.fcall("queue_push", 1, "{queue}", "python", payload, "group", "tenant:acme", "unique", "document:7"))
