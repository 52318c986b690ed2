# The container outlasts the soak while its liveness probe is already failing.
# expect: failure
# cause: liveness-failed
# within: 75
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
        image: busybox:1.36
        command: [sh, -c, 'sleep 600']
        livenessProbe: {tcpSocket: {port: 9000}, periodSeconds: 2, failureThreshold: 4}
