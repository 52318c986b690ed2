# The program prints why it cannot start and exits 3.
# expect: failure
# cause: crash-loop
# within: 35
# says: DATABASE_URL is 0 bytes
# says: exit\D{0,20}3\b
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
        command: [sh, -c, 'echo FATAL: DATABASE_URL is $((0)) bytes; exit 3']
        readinessProbe:
          httpGet: {path: /, port: 8080}
          periodSeconds: 1
