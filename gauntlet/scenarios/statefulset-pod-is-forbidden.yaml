# Pod Security refuses the pod, which a StatefulSet tells only in an event.
# expect: failure
# cause: pod-rejected
# within: 20
# setup: kubectl label namespace $NS pod-security.kubernetes.io/enforce=restricted
# flags: --patience pod-rejected=5s
# says: violates PodSecurity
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
