# The apply changes nothing, and the crashes are from before someone mended the config.
# expect: success
# within: 50
# setup: k create configmap flags
# setup: k apply -f - <<<$'apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec:\n  selector: {matchLabels: {app: web}}\n  template:\n    metadata: {labels: {app: web}}\n    spec:\n      terminationGracePeriodSeconds: 1\n      volumes: [{name: flags, configMap: {name: flags}}]\n      containers:\n      - name: app\n        image: busybox:1.36\n        command: [sh, -c, \'[ -e /flags/fixed ] || exit 1; echo ok >/tmp/index.html; exec httpd -f -p 8080 -h /tmp\']\n        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}\n        volumeMounts: [{name: flags, mountPath: /flags}]\n'
# setup: await sh -c "kubectl -n $NS get pods -o yaml | grep -E 'restartCount: 2'"
# setup: sleep 2; k patch configmap flags -p '{"data":{"fixed":"yes"}}'; k annotate pods --all refresh=now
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
        command: [sh, -c, '[ -e /flags/fixed ] || exit 1; echo ok >/tmp/index.html; exec httpd -f -p 8080 -h /tmp']
        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
        volumeMounts: [{name: flags, mountPath: /flags}]
