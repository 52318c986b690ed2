# The sidecar is killed when the work is done, which is no failure.
# expect: success
# within: 20
apiVersion: batch/v1
kind: Job
metadata: {name: task}
spec:
  template:
    spec:
      terminationGracePeriodSeconds: 1
      restartPolicy: Never
      initContainers:
      - {name: proxy, image: 'busybox:1.36', restartPolicy: Always, command: [sleep, '600']}
      containers:
      - name: app
        image: busybox:1.36
        command: [sh, -c, 'sleep 1']
