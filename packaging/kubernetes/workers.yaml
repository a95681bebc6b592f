apiVersion: apps/v1
kind: Deployment
metadata:
  name: queue
  labels: &labels
    app.kubernetes.io/name: queue
spec:
  selector:
    matchLabels: *labels
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      # The config's shutdown_grace, and 10 s.
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      # A Service named queue would otherwise add QUEUE_... variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: queue
          image: queue
          args: [work, --watch-config, --listen, ":8080", --log-format, json]
          env:
            - name: QUEUE_REDIS_URL
              valueFrom:
                secretKeyRef: {name: queue, key: redis-url}
            - name: QUEUE_HTTP_TOKEN
              valueFrom:
                secretKeyRef: {name: queue, key: http-token}
          ports:
            - name: http
              containerPort: 8080
          # Not /readyz: a restart does not bring Redis back, and would end the running jobs.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # The pool sizes itself by the limits. Without them it would count on the whole node.
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            # The whole folder, as a subPath never sees an edit.
            - {name: config, mountPath: /etc/queue, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: queue}
        - name: tmp
          emptyDir: {}
