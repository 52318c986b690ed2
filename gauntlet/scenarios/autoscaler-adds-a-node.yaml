# An autoscaler says that a node is coming, and takes longer than the patience.
# expect: success
# within: 40
# flags: --patience unschedulable=8s
# meanwhile: await k get pod/web-0; k create -f - <<<'{"apiVersion":"v1","kind":"Event","metadata":{"generateName":"e-"},"type":"Normal","reason":"TriggeredScaleUp","message":"at work","involvedObject":{"apiVersion":"v1","kind":"Pod","namespace":"$NS","name":"web-0"}}'
# meanwhile: sleep 15; kubectl label node node1 $NS=here
# cleanup: kubectl label nodes --all $NS-
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      nodeSelector: {$NS: here}
      containers:
      - name: app
        image: registry.lab/web:v1
        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
