# The annotation skips an object that no operator would answer.
# expect: success
# within: 10
# says: not waited for
apiVersion: example.com/v1
kind: Widget
metadata:
  name: thing
  annotations: {landfall.dev/wait: 'false'}
spec: {size: 1}
