# Zero replicas prove nothing about the image, and the note says so.
# expect: success
# within: 10
# says: wants no pod
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: app
        image: registry.lab/web:nope
        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
