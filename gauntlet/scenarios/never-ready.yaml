# The probe asks for a path that does not exist. Only the timeout can end this, but it must say why.
# expect: timeout
# cause: not-ready
# within: 40
# timeout: 30
# says: 404
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: app
        image: busybox:1.36
        command: [sh, -c, echo ok >/tmp/index.html; exec httpd -f -p 8080 -h /tmp]
        readinessProbe:
          httpGet: {path: /healthz, port: 8080}
          periodSeconds: 1
