# The Ingress has landed when it has an address.
# expect: success
# within: 15
# meanwhile: await k get ingress/web; sleep 3; k patch ingress/web --subresource status --type merge -p '{"status":{"loadBalancer":{"ingress":[{"hostname":"lb.example.com"}]}}}'
# setup: k create service externalname web --external-name web.example
# says: lb\.example\.com
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}
