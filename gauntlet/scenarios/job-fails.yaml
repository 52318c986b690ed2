# The Job's only attempt exits 7.
# expect: failure
# cause: job-failed
# within: 15
# says: row 17 is invalid
# says: exit\D{0,20}7\b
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
        image: busybox:1.36
        command: [sh, -c, echo row $((10+7)) is invalid; exit 7]
