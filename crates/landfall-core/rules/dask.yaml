# From dask/dask-kubernetes: dask_kubernetes/operator/controller/controller.py, and from running it.
group: kubernetes.dask.org
kinds: [DaskJob]
disposable: true
runsOnce: true
summary: status.jobStatus
pods:
  main: status.jobRunnerPodName
states:
- {when: status.jobStatus == 'Successful', is: succeeded}
# The operator never tries again.
- {when: status.jobStatus == 'Failed', is: failed}
- {when: status.jobStatus == 'Running', is: running}
---
group: kubernetes.dask.org
kinds: [DaskCluster]
pods:
  awaited: true
states:
- when: status.phase == 'Error'
  is: failed
  message: "'the operator refuses its name, which must be a DNS label of at most 53 characters'"
- {when: status.phase == 'Pending' && spec.scheduler.service.type == 'LoadBalancer', is: progressing}
# Running only says that the scheduler's Service exists, and a race in the operator often puts Pending back for good.
- {when: "status.phase in ['Pending', 'Running']", is: ready}
---
# It never gets a status.
group: kubernetes.dask.org
kinds: [DaskWorkerGroup]
pods:
  awaited: true
states:
- {when: has(spec.worker), is: ready}
---
group: kubernetes.dask.org
kinds: [DaskAutoscaler]
disposable: true
ignoresStatus: true
