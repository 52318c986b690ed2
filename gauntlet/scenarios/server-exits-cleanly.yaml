# The program puts itself in the background, so the container ends with code 0.
# expect: failure
# cause: crash-loop
# within: 35
# says: forked 2
# says: foreground
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: app
        image: busybox:1.36
        command: [sh, -c, 'httpd -p 8080; echo forked $((1+1))']
