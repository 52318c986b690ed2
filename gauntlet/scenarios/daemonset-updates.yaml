# Every node's pod is replaced.
# expect: success
# within: 35
# after: test "$(k get pods -o jsonpath='{.items[*].spec.containers[0].image}' | tr ' ' '\n' | sort -u)" = registry.lab/web:v2
apiVersion: apps/v1
kind: DaemonSet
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
# ==== next revision
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: app
        image: registry.lab/web:v2
        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
