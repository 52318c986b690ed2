# The namespace's quota allows no pod, so none is ever created.
# expect: failure
# cause: pod-rejected
# within: 45
# setup: k create quota tight --hard pods=0
# setup: await sh -c "kubectl -n $NS get quota tight -o jsonpath='{.status.hard}' | grep pods"
# says: exceeded quota
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: app
        image: registry.lab/web:v1
        readinessProbe:
          httpGet: {path: /, port: 8080}
          periodSeconds: 1
