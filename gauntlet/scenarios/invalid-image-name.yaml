# The image reference is malformed.
# expect: failure
# cause: invalid-image
# within: 15
# says: WEB::v1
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
      - {name: app, image: 'Registry.lab/WEB::v1'}
