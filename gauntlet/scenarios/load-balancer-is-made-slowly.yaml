# The provider answers "try again later", which Kubernetes reports as a failure, for longer than the patience.
# expect: success
# within: 20
# flags: --patience resource-degraded=1s
# meanwhile: await k get service/web; k create -f - <<<'{"apiVersion":"v1","kind":"Event","metadata":{"generateName":"e-"},"type":"Warning","reason":"SyncLoadBalancerFailed","message":"load-balancer is currently being created","involvedObject":{"apiVersion":"v1","kind":"Service","namespace":"$NS","name":"web"}}'; sleep 4; k patch service/web --subresource status --type merge -p '{"status":{"loadBalancer":{"ingress":[{"hostname":"lb.example.com"}]}}}'
# says: lb\.example\.com
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {type: LoadBalancer, selector: {app: web}, ports: [{port: 80}]}
