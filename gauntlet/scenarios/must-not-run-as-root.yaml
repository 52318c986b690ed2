# The image runs as root, and the pod forbids that.
# expect: failure
# cause: invalid-container
# within: 20
# flags: --patience invalid-container=5s
# says: runAsNonRoot
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: app
        image: registry.lab/web:v1
        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
        securityContext: {runAsNonRoot: true}
