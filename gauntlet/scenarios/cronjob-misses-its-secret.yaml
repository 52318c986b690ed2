# The CronJob would fail at its next run, months from now.
# expect: failure
# cause: broken-reference
# flags: --patience missing-config=3s
# within: 45
# says: mail-login
apiVersion: batch/v1
kind: CronJob
metadata: {name: report}
spec:
  schedule: "0 3 1 1 *"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
          - name: report
            image: busybox:1.36
            command: ["true"]
            envFrom:
            - secretRef: {name: mail-login}
