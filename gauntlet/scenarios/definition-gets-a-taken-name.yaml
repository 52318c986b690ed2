# The definition is Established from before, and its new short name is another's.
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
  names: {kind: Note, plural: notes, shortNames: [n1]}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: string}}}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: memos.$NS.example.com}
spec:
  group: $NS.example.com
  scope: Namespaced
  names: {kind: Memo, plural: memos}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: string}}}}}
# ==== next revision
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: notes.$NS.example.com}
spec:
  group: $NS.example.com
  scope: Namespaced
  names: {kind: Note, plural: notes, shortNames: [n1]}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: string}}}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: memos.$NS.example.com}
spec:
  group: $NS.example.com
  scope: Namespaced
  names: {kind: Memo, plural: memos, shortNames: [n1]}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: string}}}}}
