# The first revision's pod never started, and would block its own fix.
# expect: success
# within: 25
# setup: k apply -f - <<<$'apiVersion: apps/v1\nkind: StatefulSet\nmetadata: {name: web}\nspec:\n  selector: {matchLabels: {app: web}}\n  template:\n    metadata: {labels: {app: web}}\n    spec:\n      terminationGracePeriodSeconds: 1\n      containers:\n      - name: app\n        image: registry.lab/web:nope\n        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}\n'
# setup: await sh -c "kubectl -n $NS get pods -o yaml | grep -E 'ErrImagePull|ImagePullBackOff'"
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: app
        image: registry.lab/web:v1
        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
