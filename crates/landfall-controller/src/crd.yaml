# A default inside the template would change its hash, and so run every finished DaemonJob again. Never add one.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: daemonjobs.landfall.dev
spec:
  group: landfall.dev
  scope: Namespaced
  names: {kind: DaemonJob, listKind: DaemonJobList, plural: daemonjobs, singular: daemonjob, shortNames: [dj]}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    additionalPrinterColumns:
    - {name: Status, type: string, jsonPath: '.status.conditions[0].reason'}
    - {name: Desired, type: integer, jsonPath: .status.desired}
    - {name: Running, type: integer, jsonPath: .status.running}
    - {name: Succeeded, type: integer, jsonPath: .status.succeeded}
    - {name: Failed, type: integer, jsonPath: .status.failed}
    - {name: Skipped, type: integer, jsonPath: .status.skipped}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - {name: Message, type: string, jsonPath: '.status.conditions[0].message', priority: 1}
    schema:
      openAPIV3Schema:
        description: A DaemonJob runs a pod once on every eligible node, and keeps each node's result.
        type: object
        required: [spec]
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            type: object
            required: [template]
            x-kubernetes-validations:
            - rule: "!(has(self.coverNewNodes) && self.coverNewNodes && has(self.ttlSecondsAfterFinished))"
              message: a DaemonJob that covers new nodes never finishes, so it cannot have ttlSecondsAfterFinished
            - rule: "(has(self.coverNewNodes) && self.coverNewNodes) == (has(oldSelf.coverNewNodes) && oldSelf.coverNewNodes)"
              message: coverNewNodes is immutable
              fieldPath: .coverNewNodes
            properties:
              parallelism:
                description: On how many nodes it runs at once, as a number or a percentage like 25%. The default is all.
                x-kubernetes-int-or-string: true
                maxLength: 4
                x-kubernetes-validations:
                - rule: "type(self) == string ? self.matches('^(100|[1-9][0-9]?)%$') : self >= 1 && self <= 2147483647"
                  message: must be a number above 0, or a percentage like 25%
              retries:
                description: How often a node's pod is recreated after a failure. The default is 0.
                type: integer
                format: int32
                minimum: 0
              nodeDeadlineSeconds:
                description: How long one node may take, with its retries.
                type: integer
                format: int32
                minimum: 1
              onFailure:
                description: >-
                  What follows maxFailures failed nodes. Stop ends the run, and Pause holds it until maxFailures is
                  raised. The default is Continue, or Stop where maxFailures is set.
                type: string
                enum: [Continue, Stop, Pause]
              maxFailures:
                description: After how many failed nodes the run stops or pauses. The default is 1.
                type: integer
                format: int32
                minimum: 1
              skipUnavailable:
                description: Skip a node that stays unavailable, instead of failing.
                type: boolean
              coverNewNodes:
                description: Run on nodes that come later too, for good. Otherwise the nodes are those at the start.
                type: boolean
              suspend:
                description: Start no more nodes for now. Those that are at work finish.
                type: boolean
              ttlSecondsAfterFinished:
                description: Delete the DaemonJob, with its Jobs, this long after its run has ended.
                type: integer
                format: int32
                minimum: 0
              template:
                description: The pod for each node. A change to it is a new run.
                type: object
                required: [spec]
                properties:
                  metadata:
                    type: object
                    properties:
                      name: {type: string}
                      creationTimestamp: {type: string, nullable: true}
                      labels: &texts {type: object, additionalProperties: {type: string}}
                      annotations: *texts
                  spec:
                    description: >-
                      A pod's specification. The fields that are not listed here are checked by the API server when the
                      first Job is made, so that every field of its own version of Kubernetes can be used.
                    type: object
                    required: [containers]
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      restartPolicy:
                        description: A container is never restarted in place, whichever is given; see retries.
                        type: string
                        enum: [Never, OnFailure]
                      nodeSelector: *texts
                      serviceAccountName: {type: string}
                      hostNetwork: {type: boolean}
                      hostPID: {type: boolean}
                      terminationGracePeriodSeconds: {type: integer, format: int64, minimum: 0}
                      tolerations:
                        type: array
                        items:
                          type: object
                          properties:
                            key: {type: string}
                            operator: {type: string}
                            value: {type: string}
                            effect: {type: string, enum: ["", NoSchedule, PreferNoSchedule, NoExecute]}
                            tolerationSeconds: {type: integer, format: int64}
                      initContainers:
                        type: array
                        items: &container
                          type: object
                          required: [name, image]
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            name: {type: string, maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'}
                            image: {type: string, minLength: 1}
                            imagePullPolicy: {type: string, enum: [Always, IfNotPresent, Never]}
                            command: &words {type: array, items: {type: string}}
                            args: *words
                            env:
                              type: array
                              items:
                                type: object
                                required: [name]
                                properties:
                                  name: {type: string}
                                  value: {type: string}
                                  valueFrom: {type: object, x-kubernetes-preserve-unknown-fields: true}
                      containers: {type: array, minItems: 1, items: *container}
          status:
            type: object
            properties:
              observedGeneration: {type: integer, format: int64}
              desired: {type: integer, description: The nodes that are not skipped.}
              pending: {type: integer}
              running: {type: integer}
              succeeded: {type: integer}
              failed: {type: integer}
              skipped: {type: integer}
              notRun: {type: integer, description: The nodes whose turn had not come when the run stopped.}
              unlisted: {type: integer, description: The nodes that are counted and are not in nodes.}
              startTime: {type: string, format: date-time}
              completionTime: {type: string, format: date-time}
              run: {type: string, description: The value of the label landfall.dev/each-node on this run's Jobs and pods.}
              templateHash: {type: string}
              ledger: {type: string, description: "Every node's state, packed. The controller goes on from it after a restart."}
              conditions:
                description: Complete, and then Failed.
                type: array
                items:
                  type: object
                  required: [type, status]
                  properties:
                    type: {type: string}
                    status: {type: string, enum: ["True", "False", Unknown]}
                    reason: {type: string}
                    message: {type: string}
                    lastTransitionTime: {type: string, format: date-time}
                    observedGeneration: {type: integer, format: int64}
              nodes:
                description: Each node's result, failures first, for as many as there is room.
                type: array
                items:
                  type: object
                  required: [node, state]
                  properties:
                    node: {type: string}
                    state: {type: string, description: "pending, running, succeeded, failed, skipped or not-run."}
                    exitCode: {type: integer}
                    reason: {type: string, description: "Why the node is skipped, waits, or has no log."}
                    seconds: {type: number}
                    log: *words
                    causes:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          code: {type: string}
                          message: {type: string}
                          pod: {type: string}
                          container: {type: string}
                          exitCode: {type: integer}
                          log: *words
                          hint: {type: string}
