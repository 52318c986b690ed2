# At the retry limit the Job controller deletes the pod, and its log with it.
# expect: failure
# cause: job-failed
# within: 40
# says: checksum 101 is wrong
apiVersion: batch/v1
kind: Job
metadata: {name: task}
spec:
  backoffLimit: 1
  template:
    spec:
      terminationGracePeriodSeconds: 1
      restartPolicy: OnFailure
      containers:
      - name: app
        image: busybox:1.36
        command: [sh, -c, echo checksum $((100+1)) is wrong; exit 5]
