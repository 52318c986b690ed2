# An unknown kind has no status for 3 s, then its operator gives up.
# expect: failure
# cause: resource-failed
# within: 20
# meanwhile: await k get widget/thing; sleep 3
# meanwhile: k patch widget/thing --subresource status --type merge -p '{"status":{"observedGeneration":1,"conditions":[{"type":"Ready","status":"False","reason":"InvalidSpec","message":"size must be even"},{"type":"Stalled","status":"True","reason":"InvalidSpec","message":"size must be even"}]}}'
# says: size must be even
apiVersion: example.com/v1
kind: Widget
metadata: {name: thing}
spec: {size: 1}
