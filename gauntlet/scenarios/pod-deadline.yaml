# A bare pod is killed at its deadline.
# expect: failure
# cause: deadline-exceeded
# within: 25
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  terminationGracePeriodSeconds: 1
  restartPolicy: Never
  activeDeadlineSeconds: 4
  containers:
  - name: app
    image: busybox:1.36
    command: [sh, -c, 'sleep 600']
