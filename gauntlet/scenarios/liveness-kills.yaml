# The liveness probe asks for a path that does not exist.
# expect: failure
# cause: liveness-failed
# within: 50
# says: 404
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
        command: [sh, -c, 'echo ok >/tmp/index.html; exec httpd -f -p 8080 -h /tmp']
        readinessProbe: {exec: {command: ['false']}}
        livenessProbe: {httpGet: {path: /alive, port: 8080}, initialDelaySeconds: 1, periodSeconds: 1, failureThreshold: 1}
