# The migration in an init container fails.
# expect: failure
# cause: crash-loop
# within: 35
# says: migration 42 failed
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
      initContainers:
      - name: migrate
        image: busybox:1.36
        command: [sh, -c, echo migration $((40+2)) failed; exit 1]
      containers:
      - name: app
        image: registry.lab/web:v1
        readinessProbe:
          httpGet: {path: /, port: 8080}
          periodSeconds: 1
