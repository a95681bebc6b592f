"""Pushes a job through redis-py, and prints its id."""
import os

from queue_client import Client
from redis import Redis

client = Client(Redis.from_url(os.environ["QUEUE_REDIS_URL"]))
print(client.push("python", {"text": "one two three"}, group="tenant:acme", unique="document:7"))
