# One index of three fails.
# expect: failure
# cause: job-failed
# within: 25
# says: shard 1 is corrupt
# says: failed indexes 1
apiVersion: batch/v1
kind: Job
metadata: {name: task}
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  backoffLimitPerIndex: 0
  template:
    spec:
      terminationGracePeriodSeconds: 1
      restartPolicy: Never
      containers:
      - name: app
        image: busybox:1.36
        command: [sh, -c, '[ $JOB_COMPLETION_INDEX != 1 ] || { echo shard $((0+1)) is corrupt; exit 6; }']
