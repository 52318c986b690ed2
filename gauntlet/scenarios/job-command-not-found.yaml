# No retry can help, so the Job's six are not waited out.
# expect: failure
# cause: cannot-start
# within: 15
# says: /srv/migrate
apiVersion: batch/v1
kind: Job
metadata: {name: task}
spec:
  template:
    spec:
      terminationGracePeriodSeconds: 1
      restartPolicy: Never
      containers:
      - name: app
        image: busybox:1.36
        command: [/srv/migrate]
