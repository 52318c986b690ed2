# The container passes its readiness probe, and crashes within the soak that its annotation sets.
# expect: failure
# cause: crash-loop
# within: 25
# flags: --patience crash-loop=0s
apiVersion: v1
kind: Pod
metadata: {name: web, annotations: {landfall.dev/soak: 60s}}
spec:
  terminationGracePeriodSeconds: 1
  containers:
  - name: app
    image: busybox:1.36
    command: [sh, -c, 'sleep 4; exit 3']
    readinessProbe: {exec: {command: ['true']}, periodSeconds: 1}
