# Someone else rolls out a version that works; ours never did.
# expect: failure
# cause: superseded
# within: 15
# meanwhile: await k logs deploy/web; k patch deploy/web --type json -p '[{op: remove, path: /spec/template/spec/containers/0/args}, {op: replace, path: /spec/template/spec/containers/0/image, value: "registry.lab/web:v1"}]'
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
        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
        args: [sleep, '600']
