# Its pod is deleted when the work is done, and only a sidecar is still shutting down.
# expect: success
# within: 30
# meanwhile: await bash -c 'kubectl -n $NS logs job/task -c proxy | grep -q stopping'; sleep 1; k delete pods --all --wait=false
apiVersion: batch/v1
kind: Job
metadata: {name: task}
spec:
  podReplacementPolicy: Failed
  template:
    spec:
      restartPolicy: Never
      initContainers:
      - name: proxy
        image: busybox:1.36
        restartPolicy: Always
        command: [sh, -c, 'trap "echo stopping; sleep 4; exit 0" TERM; sleep 600 & wait']
      containers:
      - name: app
        image: busybox:1.36
        command: [sleep, '1']
