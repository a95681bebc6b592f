rule_files: [../../packaging/alerts.yml]
tests:
  - name: two supervisors raise one alert, and a paused queue none
    interval: 1m
    input_series:
      - { series: 'queue_oldest_waiting_seconds{instance="a",queue="mail"}', values: 0+60x30 }
      - { series: 'queue_oldest_waiting_seconds{instance="b",queue="mail"}', values: 0+60x30 }
      - { series: 'queue_oldest_waiting_seconds{instance="a",queue="held"}', values: 0+60x30 }
      - { series: 'queue_paused{instance="a",queue="held"}', values: 1x30 }
    alert_rule_test:
      - { alertname: QueueJobsWaitLong, eval_time: 15m, exp_alerts: [] }
      - alertname: QueueJobsWaitLong
        eval_time: 25m
        exp_alerts:
          - exp_labels: { queue: mail, severity: warning }
            exp_annotations:
              summary: A job has waited over 15 minutes in mail; `queue doctor` names the cause.

  - name: a queue that is paused in one fleet silences no other fleet
    interval: 1m
    input_series:
      - { series: 'queue_oldest_waiting_seconds{namespace="live",queue="mail"}', values: 0+60x30 }
      - { series: 'queue_paused{namespace="staging",queue="mail"}', values: 1x30 }
    alert_rule_test:
      - alertname: QueueJobsWaitLong
        eval_time: 25m
        exp_alerts:
          - exp_labels: { namespace: live, queue: mail, severity: warning }
            exp_annotations:
              summary: A job has waited over 15 minutes in mail; `queue doctor` names the cause.

  - name: only the pool that goes on failing to start a handler is named
    interval: 1m
    input_series:
      - { series: 'queue_handler_failing{instance="broken",handler="mail"}', values: 1x10 }
      - { series: 'queue_handler_failing{instance="sound",handler="mail"}', values: 0x10 }
      - { series: 'queue_handler_failing{instance="repaired",handler="mail"}', values: 1 0x9 }
    alert_rule_test:
      - { alertname: QueueHandlerFailing, eval_time: 1m, exp_alerts: [] }
      - alertname: QueueHandlerFailing
        eval_time: 3m
        exp_alerts:
          - exp_labels: { instance: broken, handler: mail, severity: warning }
            exp_annotations:
              summary: broken cannot start mail; `queue doctor` has the cause.

  - name: a few sheds among many jobs raise no alert, but one kill by the kernel does
    interval: 1m
    input_series:
      - { series: 'queue_sheds_total{instance="a",handler="varied"}', values: 0+3x20 }
      - { series: 'queue_jobs_total{instance="a",handler="varied",outcome="succeeded"}', values: 0+100x20 }
      - { series: 'queue_sheds_total{instance="a",handler="leaky"}', values: 0+3x20 }
      - { series: 'queue_jobs_total{instance="a",handler="leaky",outcome="interrupted"}', values: 0+3x20 }
      - { series: 'queue_memory_events_total{instance="a",reason="shed"}', values: 0+6x20 }
      - { series: 'queue_memory_events_total{instance="b",reason="oom_killed_alone"}', values: 0x10 1x10 }
    alert_rule_test:
      - alertname: QueueShedsForMemory
        eval_time: 20m
        exp_alerts:
          - exp_labels: { instance: a, handler: leaky, severity: warning }
            exp_annotations:
              summary: a keeps killing leaky for its memory.
      - alertname: QueueMeetsOomKiller
        eval_time: 20m
        exp_alerts:
          - exp_labels: { instance: b, severity: warning }
            exp_annotations:
              summary: The kernel has killed jobs of b for memory; raise `memory.headroom`.

  - name: a schedule that is stuck is named, and one that only skips now and then is not
    interval: 1m
    input_series:
      - { series: 'queue_schedule_skips_total{schedule="stuck"}', values: 0+1x70 }
      - { series: 'queue_schedule_last_fired_timestamp_seconds{schedule="stuck"}', values: 0x70 }
      - { series: 'queue_schedule_skips_total{schedule="busy"}', values: 0+1x70 }
      - { series: 'queue_schedule_last_fired_timestamp_seconds{schedule="busy"}', values: 0+60x70 }
      - { series: queue_schedules_failing, values: 0x50 1x20 }
    alert_rule_test:
      - { alertname: QueueSchedulesDoNotFire, eval_time: 50m, exp_alerts: [] }
      - alertname: QueueSchedulesDoNotFire
        eval_time: 65m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Schedules are late or failing; `queue doctor` has the cause.
      - alertname: QueueScheduleKeepsSkipping
        eval_time: 65m
        exp_alerts:
          - exp_labels: { schedule: stuck, severity: warning }
            exp_annotations:
              summary: stuck skips its firings, as its last job has been unfinished for over an hour.

  - name: dead jobs count against maxmemory where there is one
    interval: 1m
    input_series:
      - { series: 'queue_dead_bytes{namespace="small"}', values: 33554432x10 }
      - { series: 'queue_store_max_bytes{namespace="small"}', values: 104857600x10 }
      - { series: 'queue_dead_bytes{namespace="large"}', values: 2147483648x10 }
      - { series: 'queue_store_max_bytes{namespace="large"}', values: 17179869184x10 }
      - { series: 'queue_dead_bytes{namespace="unbounded"}', values: 2147483648x10 }
    alert_rule_test:
      - alertname: QueueDeadJobsFillStore
        eval_time: 8m
        exp_alerts:
          - exp_labels: { namespace: small, severity: warning }
            exp_annotations:
              summary: >-
                Dead jobs hold 32MiB of the store; `queue purge --state dead --yes` frees that,
                and retention.dead bounds their age.
          - exp_labels: { namespace: unbounded, severity: warning }
            exp_annotations:
              summary: >-
                Dead jobs hold 2GiB of the store; `queue purge --state dead --yes` frees that,
                and retention.dead bounds their age.
