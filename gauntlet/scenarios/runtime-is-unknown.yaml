# No node has the runtime that the pod's class names.
# expect: failure
# cause: sandbox-failed
# within: 20
# flags: --patience sandbox-failed=5s
# says: no-such-runtime
# cleanup: kubectl delete runtimeclass $NS
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: $NS}
handler: no-such-runtime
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
      runtimeClassName: $NS
      containers:
      - name: app
        image: registry.lab/web:v1
        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
