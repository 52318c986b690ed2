# Each ConfigMap fits the quota alone, so only the real write is refused.
# expect: failure
# cause: rejected
# within: 15
# setup: await k get configmap kube-root-ca.crt; k create quota tight --hard count/configmaps=2
# setup: await sh -c "kubectl -n $NS get quota tight -o jsonpath='{.status.used}' | grep 1"
# says: exceeded quota
apiVersion: v1
kind: ConfigMap
metadata: {name: one}
data: {a: b}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: two}
data: {a: b}
