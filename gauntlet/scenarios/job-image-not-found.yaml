# The Job's pod stays Pending, so the Job never fails by itself.
# expect: failure
# cause: image-not-found
# within: 15
# says: busybox:nope
# says: not found|does not exist
apiVersion: batch/v1
kind: Job
metadata: {name: task}
spec:
  backoffLimit: 0
  template:
    spec:
      terminationGracePeriodSeconds: 1
      restartPolicy: Never
      containers:
      - name: app
        image: busybox:nope
        command: [sh, -c, 'true']
