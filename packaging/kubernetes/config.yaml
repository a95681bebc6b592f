# Running pods follow an edit within about a minute, and no job is disturbed.
apiVersion: v1
kind: ConfigMap
metadata:
  name: queue
data:
  queue.toml: |
    [pool]
    shutdown_grace = "50s"

    [handlers.hello]
    command = 'echo "hello, $(cat)"'
    concurrency_group = "provider"

    # These hold across all pods.
    [groups.provider]
    concurrency_limit = 20
    cost_budget = 40
    rate_limit = "500/1m"
