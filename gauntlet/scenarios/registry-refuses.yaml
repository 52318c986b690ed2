# The registry answers 403.
# expect: failure
# cause: image-denied
# within: 20
# flags: --patience image-denied=5s
# says: 403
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
        image: denied.lab/web:v1
        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
