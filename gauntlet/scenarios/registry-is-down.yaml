# Nothing listens at the registry's address.
# expect: failure
# cause: registry-unavailable
# within: 20
# flags: --patience registry-unavailable=5s
# says: connection refused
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
        image: down.lab/web:v1
        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
