# The probe never passes, and the Deployment's own deadline comes before the timeout.
# expect: failure
# cause: deadline-exceeded
# within: 38
# says: connection refused
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  progressDeadlineSeconds: 20
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: app
        image: busybox:1.36
        command: [sh, -c, 'sleep 600']
        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
