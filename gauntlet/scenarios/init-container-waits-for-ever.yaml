# Only the timeout can end this, and it must say what was waited for.
# expect: timeout
# cause: not-ready
# within: 38
# timeout: 30
# says: waiting for db 7
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      initContainers:
      - {name: wait, image: 'busybox:1.36', command: [sh, -c, 'echo waiting for db $((2+5)); sleep 600']}
      containers:
      - name: app
        image: registry.lab/web:v1
        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
