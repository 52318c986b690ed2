# From kubernetes-sigs/gateway-api: apis/v1.
group: gateway.networking.k8s.io
kinds: [HTTPRoute, GRPCRoute, TLSRoute, TCPRoute, UDPRoute]
disposable: true
let:
  refs: spec.?parentRefs.orValue([])
  # Traefik gives these reasons without a message.
  meanings: >-
    {'NoMatchingListenerHostname': 'no listener serves any of its hostnames',
     'NoMatchingParent': 'no listener has the sectionName and port of its parentRef',
     'NotAllowedByListeners': 'no listener allows routes of its kind from its namespace'}
  # An entry may outlive its reference, so only this generation's conditions count.
  parents: >-
    status.?parents.orValue([]).map(p, {
      'ref': p.parentRef,
      'said': p.?conditions.orValue([]).filter(c,
        c.?observedGeneration.orValue(0) == 0 || c.observedGeneration >= metadata.?generation.orValue(0))
    }).filter(p, size(spec.?parentRefs.orValue([])) == 0 || spec.parentRefs.exists(r, r.name == p.ref.name))
states:
- when: >-
    parents.exists(p, p.said.exists(c, c.type == 'PartiallyInvalid' && c.status == 'True'
      || c.type in ['Accepted', 'ResolvedRefs'] && c.status == 'False' && c.?reason.orValue('') != 'Pending'))
  is: degraded
  message: >-
    parents.map(p, p.said.filter(c, c.status == (c.type == 'PartiallyInvalid' ? 'True' : 'False'))
      .map(c, p.ref.name + ': ' + c.reason + (c.?message.orValue('') != '' ? ': ' + c.message
        : c.reason in meanings ? ': ' + meanings[c.reason] : ''))).filter(all, size(all) > 0)[0][0]
# Each parent answers by itself, and one that does not exist never does.
- when: >-
    refs.exists(r, !parents.exists(p, p.ref.name == r.name
      && p.ref.?namespace.orValue(metadata.?namespace.orValue('')) == r.?namespace.orValue(metadata.?namespace.orValue(''))
      && (!has(p.ref.sectionName) || p.ref.sectionName == r.?sectionName.orValue(p.ref.sectionName))
      && p.said.exists(c, c.type == 'Accepted' && c.status == 'True')))
  is: progressing
- {when: "size(parents) == 0 && spec.useDefaultGateways != 'None'", is: progressing}
- when: >-
    parents.all(p, p.said.all(c,
      c.status == 'True' || !(c.type in ['Accepted', 'ResolvedRefs', 'Programmed', 'Reconciled', 'Ready'])))
  is: ready
otherwise: generic
---
# Not disposable: it may stand for a load balancer and its address.
group: gateway.networking.k8s.io
kinds: [Gateway]
let:
  listeners: >-
    status.?listeners.orValue([]).map(l, {
      'name': l.name,
      'faults': l.conditions.filter(c,
        (c.?observedGeneration.orValue(0) == 0 || c.observedGeneration >= metadata.?generation.orValue(0))
        && (c.type == 'Conflicted' && c.status == 'True'
          || c.type in ['Accepted', 'ResolvedRefs'] && c.status == 'False' && c.reason != 'Pending'))
    }).filter(l, size(l.faults) > 0)
states:
# A Gateway is programmed even if only some of its listeners work.
- when: size(listeners) > 0
  is: degraded
  message: "'listener ' + listeners[0].name + ': ' + listeners[0].faults[0].reason + ': ' + listeners[0].faults[0].?message.orValue('')"
- {when: conditions.Accepted.reason == 'ListenersNotValid', is: degraded, message: conditions.Accepted.message}
- {when: conditions.Programmed.reason == 'AddressNotUsable', is: degraded, message: conditions.Programmed.message}
# A load balancer may take minutes, whatever the message calls that.
- when: >-
    conditions.Accepted.status == 'True'
    && (!has(conditions.Programmed) || conditions.Programmed.reason == 'AddressNotAssigned')
  is: progressing
- when: >-
    conditions.Programmed.status == 'True' && status.listeners.exists(l,
      spec.listeners.exists(wanted, wanted.name == l.name) && l.conditions.exists(c, c.type == 'Programmed' && c.status != 'True'))
  is: progressing
otherwise: generic
---
group: gateway.networking.k8s.io
kinds: [GatewayClass]
states:
# A controller may accept a class although `SupportedVersion` is false.
- {when: conditions.Accepted.status == 'True', is: ready}
otherwise: generic
---
group: gateway.networking.k8s.io
kinds: [BackendTLSPolicy]
disposable: true
---
group: gateway.networking.k8s.io
kinds: [ReferenceGrant]
disposable: true
ignoresStatus: true
