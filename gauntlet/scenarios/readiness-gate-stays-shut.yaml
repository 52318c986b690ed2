# The containers are ready, and a gate is not.
# expect: timeout
# cause: not-ready
# within: 25
# timeout: 15
# says: example.com/routed
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      readinessGates: [{conditionType: example.com/routed}]
      containers:
      - name: app
        image: registry.lab/web:v1
        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
