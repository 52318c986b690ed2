# Two definitions claim the same kind.
# expect: failure
# cause: resource-failed
# within: 15
# says: already in use
# cleanup: kubectl delete crd {notes,memos}.$NS.example.com --wait=false
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: notes.$NS.example.com}
spec:
  group: $NS.example.com
  scope: Namespaced
  names: {kind: Note, plural: notes}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: string}}}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: memos.$NS.example.com}
spec:
  group: $NS.example.com
  scope: Namespaced
  names: {kind: Note, plural: memos}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: string}}}}}
