# Its pod is deleted in mid-run and exits with 0, so the Job controller calls it complete.
# expect: failure
# cause: pod-failed
# within: 25
# says: stopped from outside
# meanwhile: await bash -c 'kubectl -n $NS logs job/task | grep -q begun'; k delete pods --all --wait=false
# after: k wait job/task --for condition=Complete
apiVersion: batch/v1
kind: Job
metadata: {name: task}
spec:
  podReplacementPolicy: Failed
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: app
        image: busybox:1.36
        command: [sh, -c, 'trap "exit 0" TERM; echo begun; sleep 600 & wait']
