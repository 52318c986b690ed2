# A ReplicaSet without a Deployment.
# expect: failure
# cause: crash-loop
# within: 35
# says: no licence 7
# says: 2 of 2 pods
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: app
        image: busybox:1.36
        command: [sh, -c, 'echo no licence $((6+1)); exit 1']
        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
