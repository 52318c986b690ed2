# The Job is killed at its deadline, and its pod is deleted with its log.
# expect: failure
# cause: deadline-exceeded
# within: 28
# says: stuck at step 2
apiVersion: batch/v1
kind: Job
metadata: {name: task}
spec:
  activeDeadlineSeconds: 18
  template:
    spec:
      terminationGracePeriodSeconds: 1
      restartPolicy: Never
      containers:
      - name: app
        image: busybox:1.36
        command: [sh, -c, 'echo stuck at step $((1+1)); sleep 600']
