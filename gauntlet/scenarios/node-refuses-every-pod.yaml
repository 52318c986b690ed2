# The kubelet refuses each pod, and the ReplicaSet keeps making more.
# expect: failure
# cause: pod-rejected
# within: 20
# flags: --patience pod-rejected=2s
# says: sysctl
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      securityContext: {sysctls: [{name: kernel.msgmax, value: '9000'}]}
      containers:
      - name: app
        image: registry.lab/web:v1
        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
