# The ConfigMap is there, without the key.
# expect: failure
# cause: missing-config
# within: 20
# flags: --patience missing-config=5s
# says: key mode
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {a: b}
---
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
        image: registry.lab/web:v1
        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
        env: [{name: MODE, valueFrom: {configMapKeyRef: {name: settings, key: mode}}}]
