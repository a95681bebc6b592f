# docker compose -f packaging/compose.yaml up --detach
# docker compose -f packaging/compose.yaml exec worker queue push hello world --wait
name: queue

services:
  redis:
    image: ${REDIS_IMAGE:-redis:7}
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    volumes:
      - jobs:/data
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
    restart: unless-stopped

  worker:
    build:
      context: ..
      dockerfile: packaging/Dockerfile
    environment:
      QUEUE_REDIS_URL: redis://redis:6379/0
    volumes:
      - ./queue.toml:/etc/queue/queue.toml:ro
    # This also stops Redis last.
    depends_on:
      redis:
        condition: service_healthy
    # The config's shutdown_grace, and 10 s.
    stop_grace_period: 30s
    mem_limit: 1g
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

volumes:
  jobs:
