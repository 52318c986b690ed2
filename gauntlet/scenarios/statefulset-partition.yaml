# Only the pods above the partition are updated, counted from the first ordinal.
# expect: success
# within: 25
# says: partition
# after: k get pod web-6 -o jsonpath='{.spec.containers[0].image} {.status.containerStatuses[0].ready}' | grep -x 'registry.lab/web:v2 true'
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: web}
spec:
  replicas: 2
  ordinals: {start: 5}
  updateStrategy: {rollingUpdate: {partition: 1}}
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
kind: StatefulSet
metadata: {name: web}
spec:
  replicas: 2
  ordinals: {start: 5}
  updateStrategy: {rollingUpdate: {partition: 1}}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: app
        image: registry.lab/web:v2
        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
