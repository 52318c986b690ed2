# Reverting a StatefulSet leaves the broken pod in place unless it is deleted.
# expect: failure
# cause: image-not-found
# within: 35
# says: web:nope
# after: k get pod web-0 -o jsonpath='{.spec.containers[0].image} {.status.containerStatuses[0].ready}' | grep -x 'registry.lab/web:v1 true'
apiVersion: apps/v1
kind: StatefulSet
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
# ==== next revision
apiVersion: apps/v1
kind: StatefulSet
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
