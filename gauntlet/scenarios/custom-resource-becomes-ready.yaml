# It is reconciling, and then ready.
# expect: success
# within: 15
# meanwhile: await k get widget/thing; k patch widget/thing --subresource status --type merge -p '{"status":{"observedGeneration":1,"conditions":[{"type":"Ready","status":"False"},{"type":"Reconciling","status":"True"}]}}'
# meanwhile: sleep 4; k patch widget/thing --subresource status --type merge -p '{"status":{"conditions":[{"type":"Ready","status":"True"}]}}'
# flags: --patience resource-degraded=1s
# after: k get widget/thing -o json | grep -c Reconciling | grep -x 0
apiVersion: example.com/v1
kind: Widget
metadata: {name: thing}
spec: {size: 1}
