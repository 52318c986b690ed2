# The program outgrows its memory limit.
# expect: failure
# cause: out-of-memory
# within: 35
# says: OOM|out of memory
# says: 24Mi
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
        command: [sh, -c, 'x=a; while :; do x=$x$x; done']
        readinessProbe:
          httpGet: {path: /, port: 8080}
          periodSeconds: 1
        resources:
          limits: {memory: 24Mi}
