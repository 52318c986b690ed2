# The controller says that it cannot serve the Ingress.
# expect: failure
# cause: resource-degraded
# within: 20
# flags: --patience resource-degraded=3s
# meanwhile: await k get ingress/web; k create -f - <<<'{"apiVersion":"v1","kind":"Event","metadata":{"generateName":"e-"},"type":"Warning","reason":"FailedBuildModel","message":"no certificate","involvedObject":{"apiVersion":"networking.k8s.io/v1","kind":"Ingress","namespace":"$NS","name":"web"}}'
# setup: k create service externalname web --external-name web.example
# says: no certificate
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}
