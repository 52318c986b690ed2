# A mounted ConfigMap does not exist, which only an event tells.
# expect: failure
# cause: missing-config
# within: 20
# flags: --patience missing-config=5s
# says: ConfigMap "settings" does not exist
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      volumes: [{name: settings, configMap: {name: settings}}]
      containers:
      - name: app
        image: registry.lab/web:v1
        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
        volumeMounts: [{name: settings, mountPath: /etc/app}]
