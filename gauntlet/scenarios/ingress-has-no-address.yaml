# Many controllers never publish one, so that is a note and no failure.
# expect: success
# within: 20
# setup: k create service externalname web --external-name web.example
# says: no controller has published
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}
