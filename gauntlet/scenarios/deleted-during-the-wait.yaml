# Someone deletes the Deployment before it is ready.
# expect: failure
# cause: deleted
# within: 15
# meanwhile: await k logs deploy/web; k delete deploy/web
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
        command: [sh, -c, 'sleep 600']
        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
