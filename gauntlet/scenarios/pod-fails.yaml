# A bare pod runs for 2 s and exits 9.
# expect: failure
# cause: pod-failed
# within: 15
# says: gave up after 3 tries
apiVersion: v1
kind: Pod
metadata: {name: task}
spec:
  terminationGracePeriodSeconds: 1
  restartPolicy: Never
  containers:
  - name: app
    image: busybox:1.36
    command: [sh, -c, sleep 2; echo gave up after $((1+2)) tries; exit 9]
