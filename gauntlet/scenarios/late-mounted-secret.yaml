# The Secret appears in time, but the kubelet's back-off runs past the patience.
# expect: success
# within: 50
# meanwhile: await sh -c "kubectl -n $NS get events | grep FailedMount"; sleep 18; k create secret generic tls --from-literal key=x
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      volumes: [{name: tls, secret: {secretName: tls}}]
      containers:
      - name: app
        image: registry.lab/web:v1
        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
        volumeMounts: [{name: tls, mountPath: /etc/tls}]
