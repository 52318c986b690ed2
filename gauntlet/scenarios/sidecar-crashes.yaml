# The main container is fine, and its sidecar is not.
# expect: failure
# cause: crash-loop
# within: 35
# says: no upstream 5
# says: "proxy"
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      initContainers:
      - {name: proxy, image: 'busybox:1.36', restartPolicy: Always, command: [sh, -c, 'sleep 1; echo no upstream $((2+3)); exit 4']}
      containers:
      - name: app
        image: registry.lab/web:v1
        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
