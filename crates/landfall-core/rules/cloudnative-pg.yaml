# From cloudnative-pg/cloudnative-pg: api/v1, internal/controller and pkg/reconciler/hibernation.
group: postgresql.cnpg.io
kinds: [Cluster]
let:
  isToSleep: metadata.?annotations[?'cnpg.io/hibernation'].orValue('') == 'on'
  isAsleep: conditions[?'cnpg.io/hibernation'].?status.orValue('') == 'True'
  isHealthy: status.phase == 'Cluster in healthy state'
message: status.phaseReason
summary: status.phase
# The operator first records a new image in the status, and announces the upgrade only after it has polled the instances.
pods:
  images: {postgres: "has(spec.imageName) ? spec.imageName : status.image"}
states:
- {when: isToSleep && isAsleep, is: suspended}
- {when: isAsleep || isToSleep && isHealthy, is: progressing}
# A supervised update waits for a person to switch over.
- {when: status.phase == 'Waiting for user action', is: suspended}
# The last backup's failure says nothing of this change.
- when: isHealthy && status.readyInstances == spec.instances && conditions.?Ready.?status.orValue('True') == 'True'
  is: ready
  tentative: true
- when: status.phase.matches('(?i)unrecoverable|unable|cannot|invalid|error|failed')
  is: degraded
  message: status.phase + '. ' + status.?phaseReason.orValue('')
---
group: postgresql.cnpg.io
kinds: [Backup]
runsOnce: true
---
group: postgresql.cnpg.io
kinds: [ScheduledBackup]
states:
- {when: spec.suspend, is: suspended}
- {when: has(status.lastCheckTime) && status.?error.orValue('') == '', is: ready}
otherwise: generic
---
group: postgresql.cnpg.io
kinds: [Pooler]
disposable: true
pods: {awaited: true}
states:
- {when: spec.pgbouncer.paused, is: suspended}
# Its status counts pods, but not the ready ones.
- {when: "!has(status.phase) && status.instances == spec.?instances.orValue(1)", is: ready}
otherwise: generic
