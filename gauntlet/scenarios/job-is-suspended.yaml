# A suspended Job counts as done, with a note.
# expect: success
# within: 10
# says: suspended
apiVersion: batch/v1
kind: Job
metadata: {name: task}
spec:
  suspend: true
  template:
    spec:
      terminationGracePeriodSeconds: 1
      restartPolicy: Never
      containers:
      - name: app
        image: busybox:1.36
        command: [sh, -c, 'true']
