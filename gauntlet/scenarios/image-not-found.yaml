# The tag does not exist.
# expect: failure
# cause: image-not-found
# within: 15
# says: web:nope
# says: not found|does not exist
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
        image: registry.lab/web:nope
        readinessProbe:
          httpGet: {path: /, port: 8080}
          periodSeconds: 1
