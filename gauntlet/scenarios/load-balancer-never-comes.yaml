# No controller makes load balancers here.
# expect: timeout
# cause: not-ready
# within: 25
# timeout: 14
# says: landfall.dev/wait
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {type: LoadBalancer, selector: {app: web}, ports: [{port: 80}]}
