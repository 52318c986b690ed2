# One container has failed for good while the other runs on.
# expect: failure
# cause: pod-failed
# within: 15
# says: no input 4
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  terminationGracePeriodSeconds: 1
  restartPolicy: Never
  containers:
  - name: app
    image: busybox:1.36
    command: [sh, -c, 'sleep 600']
  - {name: loader, image: 'busybox:1.36', command: [sh, -c, 'echo no input $((2+2)); exit 8']}
