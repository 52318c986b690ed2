# The new version is Ready, and gives the wrong answer. The Deployment must never be touched.
# expect: failure
# cause: check-failed
# within: 30
# says: it answered v2
# after: test "$(k get deployment web -o jsonpath='{.metadata.generation}')" = 1
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    landfall.dev/check: 'answer=$(timeout 5 wget -qO- http://$LANDFALL_HOST:8080/); echo "it answered $answer"; echo $answer | grep -q v1'
spec:
  replicas: 1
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
        ports: [{name: http, containerPort: 8080}]
        readinessProbe:
          httpGet: {path: /, port: 8080}
          periodSeconds: 1
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports:
  - {name: http, port: 80, targetPort: 8080}
# ==== next revision
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    landfall.dev/check: 'answer=$(timeout 5 wget -qO- http://$LANDFALL_HOST:8080/); echo "it answered $answer"; echo $answer | grep -q v1'
spec:
  replicas: 1
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: app
        image: registry.lab/web:v2
        ports: [{name: http, containerPort: 8080}]
        readinessProbe:
          httpGet: {path: /, port: 8080}
          periodSeconds: 1
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports:
  - {name: http, port: 80, targetPort: 8080}
