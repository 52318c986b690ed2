# The pod's status still speaks of the image that has been replaced.
# expect: success
# within: 40
# setup: k run web --image registry.lab/web:nope --overrides '{"spec":{"terminationGracePeriodSeconds":1,"containers":[{"name":"app","image":"registry.lab/web:nope","readinessProbe":{"httpGet":{"path":"/","port":8080},"periodSeconds":1}}]}}'
# setup: await sh -c "kubectl -n $NS get pods -o yaml | grep -E 'ErrImagePull|ImagePullBackOff'"
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  terminationGracePeriodSeconds: 1
  containers:
  - name: app
    image: registry.lab/web:v1
    readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
