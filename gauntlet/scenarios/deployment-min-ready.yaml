# The pod is Ready at once, and crashes before minReadySeconds are over.
# expect: failure
# cause: crash-loop
# within: 60
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  minReadySeconds: 10
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: app
        image: busybox:1.36
        command: [sh, -c, 'echo ok >/tmp/index.html; httpd -p 8080 -h /tmp; sleep 4; exit 1']
        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
