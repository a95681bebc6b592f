# Example alert rules for Prometheus. Every supervisor reports the whole fleet's queues and budgets, hence `max`; what a
# pool counts for itself is added up. Each `by` has the scrape's `job` and, on Kubernetes, its `namespace`, so that two
# fleets are never mixed. With several fleets, write QueueHasNoSupervisor once for each, as `queue_store_up{job="..."}`.
groups:
  - name: queue
    rules:
      - alert: QueueHasNoSupervisor
        expr: absent(queue_store_up)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No supervisor answers, so no job runs.

      - alert: QueueStoreDown
        expr: queue_store_up == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach the store."

      - alert: QueueJobsWaitLong
        expr: >
          max by (job, namespace, queue) (queue_oldest_waiting_seconds) > 900
          unless max by (job, namespace, queue) (queue_paused) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A job has waited over 15 minutes in {{ $labels.queue }}; `queue doctor` names the cause."

      - alert: QueueJobsCannotStart
        expr: >
          max by (job, namespace, queue, reason)
          (queue_waiting_by_reason{reason=~"no_worker|cost_exceeds_budget|handler_failing"}) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Jobs in {{ $labels.queue }} will not start by themselves: {{ $labels.reason }}."

      - alert: QueueHandlerFailing
        expr: queue_handler_failing == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot start {{ $labels.handler }}; `queue doctor` has the cause."

      - alert: QueueNearlyFull
        expr: max by (job, namespace, name) (queue_budget_used{setting="max_waiting"} / queue_budget_limit) > 0.9
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.name }} is about to refuse pushes."

      - alert: QueueJobsDie
        expr: sum by (job, namespace, handler) (increase(queue_jobs_total{outcome="dead"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "Jobs of {{ $labels.handler }} have died; see `queue jobs --state dead --by error`."

      - alert: QueueDeadJobsFillStore
        expr: >
          max by (job, namespace) (queue_dead_bytes) > max by (job, namespace) (queue_store_max_bytes) / 4
          or max by (job, namespace) (queue_dead_bytes) > 2^30 unless on (job, namespace) queue_store_max_bytes
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: >-
            Dead jobs hold {{ $value | humanize1024 }}B of the store; `queue purge --state dead --yes` frees that,
            and retention.dead bounds their age.

      - alert: QueueOrderKeysStuck
        expr: max by (job, namespace) (queue_stuck_order_keys) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Dead jobs hold order keys, so later jobs wait; `queue doctor` names them.

      - alert: QueueMeetsOomKiller
        expr: sum by (job, namespace, instance) (increase(queue_memory_events_total{reason=~"oom_killed.*"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "The kernel has killed jobs of {{ $labels.instance }} for memory; raise `memory.headroom`."

      # A pool of jobs that vary in size sheds a few of them as a matter of course.
      - alert: QueueShedsForMemory
        expr: >
          sum by (job, namespace, instance, handler) (increase(queue_sheds_total[15m]))
            > 3 + 0.1 * sum by (job, namespace, instance, handler) (increase(queue_jobs_total[15m]))
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps killing {{ $labels.handler }} for its memory."

      - alert: QueueWorkersDie
        expr: increase(queue_worker_restarts_total[15m]) > 3
        labels: { severity: warning }
        annotations:
          summary: "Workers keep dying on {{ $labels.instance }}; its log has the reasons."

      - alert: QueueSupervisorsDisagree
        expr: max by (job, namespace) (queue_supervisors_disagree) == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Supervisors have had different limits for longer than a rollout takes.

      - alert: QueueGuardrailTripped
        expr: max by (job, namespace, guardrail) (increase(queue_guardrail_trips_total[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.guardrail }} has stopped a workflow run; see `queue workflow list`."

      - alert: QueueSchedulesDoNotFire
        expr: >
          max by (job, namespace) (queue_schedule_late_seconds) > 60
          or max by (job, namespace) (queue_schedules_failing) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Schedules are late or failing; `queue doctor` has the cause.

      - alert: QueueScheduleKeepsSkipping
        expr: >
          max by (job, namespace, schedule) (increase(queue_schedule_skips_total[1h])) > 0
          and max by (job, namespace, schedule) (time() - queue_schedule_last_fired_timestamp_seconds) > 3600
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.schedule }} skips its firings, as its last job has been unfinished for over an hour."
