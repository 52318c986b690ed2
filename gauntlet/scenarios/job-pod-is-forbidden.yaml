# The quota allows the Job no pod.
# expect: failure
# cause: pod-rejected
# within: 20
# setup: k create quota tight --hard pods=0
# setup: await sh -c "kubectl -n $NS get quota tight -o jsonpath='{.status.hard}' | grep pods"
# flags: --patience pod-rejected=5s
# says: exceeded quota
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
        command: [sh, -c, 'true']
