# The Job has succeeded when its leader has, and its other pod is killed.
# expect: success
# within: 20
apiVersion: batch/v1
kind: Job
metadata: {name: task}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  successPolicy: {rules: [{succeededIndexes: '0'}]}
  template:
    spec:
      terminationGracePeriodSeconds: 1
      restartPolicy: Never
      containers:
      - name: app
        image: busybox:1.36
        command: [sh, -c, '[ $JOB_COMPLETION_INDEX = 0 ] || sleep 600']
