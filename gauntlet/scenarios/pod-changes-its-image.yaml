# A bare pod stays Ready on its old image for a moment.
# expect: failure
# cause: image-not-found
# within: 20
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  terminationGracePeriodSeconds: 1
  containers:
  - name: app
    image: registry.lab/web:v1
    readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
# ==== next revision
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  terminationGracePeriodSeconds: 1
  containers:
  - name: app
    image: registry.lab/web:nope
    readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
