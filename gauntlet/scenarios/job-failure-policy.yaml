# The Job's policy gives up at the first exit with code 42.
# expect: failure
# cause: job-failed
# within: 15
# says: exit code 42
apiVersion: batch/v1
kind: Job
metadata: {name: task}
spec:
  podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: In, values: [42]}}]}
  template:
    spec:
      terminationGracePeriodSeconds: 1
      restartPolicy: Never
      containers:
      - name: app
        image: busybox:1.36
        command: [sh, -c, 'exit 42']
