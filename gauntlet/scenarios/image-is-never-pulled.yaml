# The image is not on the node, and may not be pulled.
# expect: failure
# cause: image-not-found
# within: 15
# says: imagePullPolicy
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
        image: registry.lab/local:v1
        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
        imagePullPolicy: Never
