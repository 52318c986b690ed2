# The Service has landed when it has an address.
# expect: success
# within: 15
# meanwhile: await k get service/web; sleep 3; k patch service/web --subresource status --type merge -p '{"status":{"loadBalancer":{"ingress":[{"hostname":"lb.example.com"}]}}}'
# says: lb\.example\.com
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {type: LoadBalancer, selector: {app: web}, ports: [{port: 80}]}
