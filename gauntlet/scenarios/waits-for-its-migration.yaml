# The program crashes until a Job of the same release has made what it needs.
# expect: success
# within: 75
# meanwhile: await k logs job/migrate; sleep 17; k patch configmap flags -p '{"data":{"migrated":"yes"}}'; k annotate pods -l app=web refresh=now
apiVersion: v1
kind: ConfigMap
metadata: {name: flags}
data: {}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  template:
    spec:
      terminationGracePeriodSeconds: 1
      restartPolicy: Never
      containers:
      - name: app
        image: busybox:1.36
        command: [sh, -c, 'sleep 20']
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      volumes: [{name: flags, configMap: {name: flags}}]
      containers:
      - name: app
        image: busybox:1.36
        command: [sh, -c, '[ -e /flags/migrated ] || exit 1; echo ok >/tmp/index.html; exec httpd -f -p 8080 -h /tmp']
        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
        volumeMounts: [{name: flags, mountPath: /flags}]
