# From ray-project/kuberay: ray-operator/apis/ray/v1 and ray-operator/controllers/ray/utils.
group: ray.io
kinds: [RayCluster]
generationLags: true
pods:
  onDelete: spec.?upgradeStrategy.?type.orValue('') != 'Recreate'
let:
  # Older operators count only the running workers.
  workers: "status.?readyWorkerReplicas.orValue(has(status.conditions) ? 0 : status.?availableWorkerReplicas.orValue(0))"
message: status.reason
states:
- {when: spec.suspend, is: suspended}
- {when: conditions.ReplicaFailure.status == 'True', is: degraded, message: conditions.ReplicaFailure.message}
- {when: status.state == 'failed', is: degraded}
# The state may stay ready while pods are not.
- {when: conditions.HeadPodReady.status != 'True', is: progressing}
- {when: status.state == 'ready' && workers >= status.?desiredWorkerReplicas.orValue(0), is: ready}
---
group: ray.io
kinds: [RayJob]
disposable: true
runsOnce: true
let:
  stage: status.jobDeploymentStatus
message: status.message
summary: stage
states:
# Only the stage says whether a failed job is tried again. A stopped job is Complete too.
- {when: stage == 'Complete' && status.jobStatus == 'SUCCEEDED', is: succeeded}
- {when: "stage.endsWith('Failed') || stage == 'Complete' && status.jobStatus in ['FAILED', 'STOPPED']", is: failed}
- {when: stage == 'Suspended' && spec.suspend, is: suspended}
- {when: stage == 'Running' && status.jobStatus == 'RUNNING', is: running}
---
group: ray.io
kinds: [RayService]
generationLags: true
disposable: true
let:
  isUpgrading: status.?pendingServiceStatus.?rayClusterName.orValue('') != ''
  # Those of the cluster that has the newest specification.
  apps: >-
    status.?pendingServiceStatus.?rayClusterName.orValue('') != ''
    ? status.pendingServiceStatus.applicationStatuses : status.activeServiceStatus.applicationStatuses
states:
# Ready only says that something is served, perhaps by the old cluster or the old code.
- when: apps.exists(name, apps[name].status in ['DEPLOY_FAILED', 'UNHEALTHY'])
  is: degraded
  message: apps.filter(name, apps[name].status in ['DEPLOY_FAILED', 'UNHEALTHY']).map(name, apps[name].message)[0]
- {when: conditions.Ready.reason == 'InitializingTimeout', is: degraded, message: conditions.Ready.message}
- {when: "isUpgrading || apps.exists(name, apps[name].status != 'RUNNING')", is: progressing}
- {when: conditions.Ready.reason == 'ZeroServeEndpoints', is: progressing}
otherwise: generic
