# A kind that no operator serves: in the guide, you write its status yourself.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: reports.guides.example.com
spec:
  group: guides.example.com
  scope: Namespaced
  names: {kind: Report, plural: reports}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
