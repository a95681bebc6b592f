apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: queue
spec:
  scaleTargetRef:
    name: queue
  # The pods are what reports the metric, so one must stay.
  minReplicaCount: 1
  maxReplicaCount: 10
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring.svc:9090
        # Every pod reports the whole fleet's figures, hence the max. Jobs that a limit holds back are left out, since
        # more pods would not start them. Running ones count, or busy pods would be stopped when nothing waits.
        query: sum(max by (queue) (queue_claimable)) + sum(max by (queue) (queue_running))
        # The jobs that one pod runs at once: see `queue sizing` there.
        threshold: "5"
