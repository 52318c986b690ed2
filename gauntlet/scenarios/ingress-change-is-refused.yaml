# The controller answers a change with a warning, and leaves the old address standing.
# expect: failure
# cause: resource-degraded
# within: 20
# flags: --patience resource-degraded=2s --no-rollback
# setup: k create ingress web --default-backend web:80 --dry-run=client -o yaml | k apply -f -
# setup: k patch ingress/web --subresource status --type merge -p '{"status":{"loadBalancer":{"ingress":[{"hostname":"lb.example.com"}]}}}'
# meanwhile: await bash -c 'kubectl -n $NS get ingress/web -o yaml | grep -q certificate'; k create -f - <<<'{"apiVersion":"v1","kind":"Event","metadata":{"generateName":"e-"},"type":"Warning","reason":"FailedDeployModel","message":"no such certificate","involvedObject":{"apiVersion":"networking.k8s.io/v1","kind":"Ingress","namespace":"$NS","name":"web"}}'
# setup: k create service externalname web --external-name web.example
# says: no such certificate
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web, annotations: {example.com/certificate: wrong}}
spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}
