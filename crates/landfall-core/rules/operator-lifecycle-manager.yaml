# From operator-framework/api: pkg/operators/v1 and v1alpha1.
group: operators.coreos.com
kinds: [Subscription]
let:
  failures: >-
    status.conditions.filter(c, c.status == 'True' && c.type in ['ResolutionFailed', 'InstallPlanFailed', 'BundleUnpackFailed'])
summary: status.state
# `CatalogSourcesUnhealthy` may be about any catalog of the cluster.
states:
- {when: size(failures) > 0, is: degraded, message: "failures[0].type + ': ' + failures[0].?message.orValue('')"}
- {when: status.state == 'UpgradeFailed', is: degraded, message: status.state}
- {when: conditions.InstallPlanPending.status == 'True' && conditions.InstallPlanPending.reason == 'RequiresApproval', is: suspended}
- {when: conditions.InstallPlanPending.status == 'True', is: progressing}
- {when: status.state == 'AtLatestKnown' && status.installedCSV == status.currentCSV, is: ready}
---
group: operators.coreos.com
kinds: [CatalogSource]
summary: status.connectionState.lastObservedState
states:
# The connection is in TRANSIENT_FAILURE while the catalog's pod starts.
- {when: status.connectionState.lastObservedState == 'READY', is: ready}
- {when: status.reason != '', is: degraded, message: status.?message.orValue(status.reason)}
---
group: operators.coreos.com
kinds: [OperatorGroup]
states:
- when: status.conditions.exists(c, c.status == 'True')
  is: degraded
  message: status.conditions.filter(c, c.status == 'True')[0].message
- {when: has(status.lastUpdated), is: ready}
