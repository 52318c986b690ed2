# The operator says that it is not ready, and never mends it.
# expect: failure
# cause: resource-degraded
# within: 15
# flags: --patience resource-degraded=3s
# meanwhile: await k get widget/thing; k patch widget/thing --subresource status --type merge -p '{"status":{"observedGeneration":1,"conditions":[{"type":"Ready","status":"False","reason":"BackendDown","message":"no route to the vault"}]}}'
# says: no route to the vault
apiVersion: example.com/v1
kind: Widget
metadata: {name: thing}
spec: {size: 1}
