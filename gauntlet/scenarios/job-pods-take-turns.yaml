# Only one pod fits at a time, and each takes longer than the patience.
# expect: success
# within: 45
# flags: --patience unschedulable=7s
apiVersion: batch/v1
kind: Job
metadata: {name: task}
spec:
  completions: 2
  parallelism: 2
  template:
    spec:
      terminationGracePeriodSeconds: 1
      restartPolicy: Never
      nodeSelector: {kubernetes.io/hostname: node1}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {job-name: task}}}
      containers:
      - name: app
        image: busybox:1.36
        command: [sh, -c, 'sleep 10']
