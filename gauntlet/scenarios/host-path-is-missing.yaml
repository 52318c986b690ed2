# The node does not have the folder that the pod mounts.
# expect: failure
# cause: volume-unavailable
# within: 20
# flags: --patience volume-unavailable=5s
# says: not a directory
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      volumes: [{name: data, hostPath: {path: /no/such/folder, type: Directory}}]
      containers:
      - name: app
        image: registry.lab/web:v1
        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
        volumeMounts: [{name: data, mountPath: /data}]
