# No pod can be created without its account.
# expect: failure
# cause: missing-config
# within: 20
# says: ServiceAccount "robot"
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations: {landfall.dev/patience: missing-config=5s}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      serviceAccountName: robot
      containers:
      - name: app
        image: registry.lab/web:v1
        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
