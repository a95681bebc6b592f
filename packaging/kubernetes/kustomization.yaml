# kubectl create secret generic queue --from-literal=redis-url=redis://... --from-literal=http-token=...
# kubectl apply -k packaging/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - config.yaml
  - workers.yaml
  # It needs KEDA, and a Prometheus that scrapes the pods.
  - autoscaler.yaml
images:
  - name: queue
    newName: queue  # your image, with your handlers in it
    newTag: latest
