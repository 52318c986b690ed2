# The Job and its pod are removed the moment that it has failed.
# expect: failure
# cause: job-failed
# within: 15
# says: lost 10 rows
# says: exit\D{0,20}3\b
apiVersion: batch/v1
kind: Job
metadata: {name: task}
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 0
  template:
    spec:
      terminationGracePeriodSeconds: 1
      restartPolicy: Never
      containers:
      - name: app
        image: busybox:1.36
        command: [sh, -c, 'echo lost $((9+1)) rows; exit 3']
