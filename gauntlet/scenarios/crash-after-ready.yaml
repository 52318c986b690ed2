# With no probe the pod is Ready at once, then crashes after 3 s.
# expect: failure
# cause: crash-loop
# within: 50
# says: pool of 4 exhausted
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
        command: [sh, -c, 'sleep 3; echo panic: pool of $((2+2)) exhausted; exit 1']
