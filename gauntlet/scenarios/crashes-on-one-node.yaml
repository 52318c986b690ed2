# A DaemonSet's pod crashes on one node only.
# expect: failure
# cause: crash-loop
# within: 35
# says: no disk 7
# says: node2
apiVersion: apps/v1
kind: DaemonSet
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
        image: busybox:1.36
        command: [sh, -c, case $NODE in *2) echo no disk $((3+4)); exit 1;; esac; echo ok >/tmp/index.html; exec httpd -f -p 8080 -h /tmp]
        readinessProbe:
          httpGet: {path: /, port: 8080}
          periodSeconds: 1
        env:
        - name: NODE
          valueFrom:
            fieldRef: {fieldPath: spec.nodeName}
