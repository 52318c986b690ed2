# Only the ConfigMap changes, to a value that the program refuses at its next start.
# expect: failure
# cause: crash-loop
# within: 45
# says: unknown mode turbo
# after: test "$(k get configmap settings -o jsonpath='{.data.mode}')" = good
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {mode: good}
---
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
        image: busybox:1.36
        command: [sh, -c, '[ "$MODE" = good ] || { echo unknown mode $MODE; exit 1; }; echo ok >/tmp/index.html; exec httpd -f -p 8080 -h /tmp']
        readinessProbe:
          httpGet: {path: /, port: 8080}
          periodSeconds: 1
        env:
        - name: MODE
          valueFrom:
            configMapKeyRef: {name: settings, key: mode}
# ==== next revision
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {mode: turbo}
---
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
        image: busybox:1.36
        command: [sh, -c, '[ "$MODE" = good ] || { echo unknown mode $MODE; exit 1; }; echo ok >/tmp/index.html; exec httpd -f -p 8080 -h /tmp']
        readinessProbe:
          httpGet: {path: /, port: 8080}
          periodSeconds: 1
        env:
        - name: MODE
          valueFrom:
            configMapKeyRef: {name: settings, key: mode}
