# From openshift/api: route/v1, apps/v1, build/v1 and image/v1, and openshift/openshift-controller-manager: pkg/apps.
group: route.openshift.io
kinds: [Route]
disposable: true
let:
  # Each router answers by itself. An entry for another host is from before a change.
  answers: >-
    status.ingress.filter(i, spec.?host.orValue('') in ['', i.?host.orValue('')])
      .map(i, i.?conditions.orValue([]).filter(c, c.type == 'Admitted')).filter(all, size(all) > 0).map(all, all[0])
states:
- when: answers.exists(c, c.status == 'False')
  is: degraded
  message: answers.filter(c, c.status == 'False').map(c, c.?reason.orValue('Rejected') + ' ' + c.?message.orValue(''))[0]
- {when: "answers.exists(c, c.status == 'True')", is: ready}
---
group: apps.openshift.io
kinds: [DeploymentConfig]
disposable: true
let:
  # One for tests is scaled to zero after each rollout.
  wanted: "spec.?test.orValue(false) ? 0 : spec.?replicas.orValue(0)"
  progress: conditions.Progressing
message: progress.message
summary: progress.message
states:
- {when: spec.paused, is: suspended}
# A rollout is not tried again, and the pods of the one before it come back.
- {when: "progress.status == 'False' && progress.reason in ['ProgressDeadlineExceeded', 'RolloutCancelled']", is: failed}
- {when: progress.status == 'False', is: degraded}
# `Available` is false with no replicas.
- when: >-
    progress.reason == 'NewReplicationControllerAvailable' && status.?replicas.orValue(0) == wanted
    && status.?updatedReplicas.orValue(0) == wanted && status.?availableReplicas.orValue(0) == wanted
  is: ready
---
group: image.openshift.io
kinds: [ImageStream]
let:
  # The tags that are imported, each with the results of its present generation.
  imports: >-
    spec.?tags.orValue([]).filter(t, t.?from.?kind.orValue('') == 'DockerImage' && !t.?reference.orValue(false)).map(t, {
      'isDone': status.?tags.orValue([]).exists(s, s.tag == t.name
        && s.?items.orValue([]).exists(i, i.?generation.orValue(0) >= t.?generation.orValue(0))),
      'failures': status.?tags.orValue([]).filter(s, s.tag == t.name).map(s, s.?conditions.orValue([]).filter(c,
        c.status == 'False' && c.?generation.orValue(0) >= t.?generation.orValue(0))).filter(all, size(all) > 0)
    })
states:
- when: imports.exists(i, size(i.failures) > 0)
  is: degraded
  message: imports.filter(i, size(i.failures) > 0)[0].failures[0][0].message
- {when: "imports.all(i, i.isDone)", is: ready}
---
group: build.openshift.io
kinds: [Build]
runsOnce: true
---
# Their status only counts builds, or sums up usage.
group: [build.openshift.io, quota.openshift.io]
kinds: [BuildConfig, ClusterResourceQuota]
ignoresStatus: true
