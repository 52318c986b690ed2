# The Job's only attempt outgrows its limit.
# expect: failure
# cause: job-failed
# within: 20
# says: out of memory
# says: 24Mi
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
        command: [sh, -c, 'x=a; while :; do x=$x$x; done']
        resources: {limits: {memory: 24Mi}}
