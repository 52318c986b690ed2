# The program needs a variable that nobody has set.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: billing
spec:
  replicas: 2
  selector:
    matchLabels: {app: billing}
  template:
    metadata:
      labels: {app: billing}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: app
        image: busybox:1.36
        command:
        - sh
        - -c
        - |
          echo "billing 2.4 starting"
          [ -n "$DATABASE_URL" ] || { echo "FATAL: DATABASE_URL is not set"; exit 3; }
          exec httpd -f -p 8080
