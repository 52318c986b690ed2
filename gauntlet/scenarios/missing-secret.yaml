# The Secret is never created.
# expect: failure
# cause: missing-config
# within: 45
# says: db-login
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
        image: registry.lab/web:v1
        readinessProbe:
          httpGet: {path: /, port: 8080}
          periodSeconds: 1
        env:
        - name: PASSWORD
          valueFrom:
            secretKeyRef: {name: db-login, key: password}
