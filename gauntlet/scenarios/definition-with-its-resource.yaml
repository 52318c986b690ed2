# A kind without a status is defined and used in one input.
# expect: success
# within: 15
# after: k get notes.$NS.example.com first
# cleanup: kubectl delete crd notes.$NS.example.com --wait=false
apiVersion: $NS.example.com/v1
kind: Note
metadata: {name: first}
spec: hello
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: notes.$NS.example.com}
spec:
  group: $NS.example.com
  scope: Namespaced
  names: {kind: Note, plural: notes}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: string}}}}}
