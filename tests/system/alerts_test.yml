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
