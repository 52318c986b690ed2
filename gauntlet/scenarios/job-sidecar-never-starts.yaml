# The Job's retry policy does not count a sidecar's exits, so it would never end.
# expect: failure
# cause: crash-loop
# within: 35
# says: no route 3
apiVersion: batch/v1
kind: Job
metadata: {name: task}
spec:
  backoffLimit: 0
  template:
    spec:
      terminationGracePeriodSeconds: 1
      restartPolicy: Never
      initContainers:
      - name: proxy
        image: busybox:1.36
        restartPolicy: Always
        command: [sh, -c, 'echo no route $((1+2)); exit 2']
        startupProbe: {tcpSocket: {port: 9000}}
      containers:
      - name: app
        image: busybox:1.36
        command: [sh, -c, 'true']
