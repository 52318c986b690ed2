# From cert-manager/cert-manager: pkg/apis/certmanager/v1, pkg/apis/acme/v1 and pkg/controller/certificates/issuing.
group: cert-manager.io
kinds: [Certificate]
# Its Secret stays.
disposable: true
states:
# Meanwhile, `Ready` gives the reason for issuing, such as `Expired`.
- {when: "status.conditions.exists(c, c.type == 'Issuing' && c.status == 'True')", is: progressing}
# It is tried again later. With the gate ServerSideApply, a success leaves the condition false too.
- when: conditions.Issuing.status == 'False' && conditions.Issuing.?reason.orValue('') != 'Issued'
  is: degraded
  message: conditions.Issuing.message
otherwise: generic
---
group: cert-manager.io
kinds: [CertificateRequest]
message: conditions.Ready.message
states:
- {when: conditions.Ready.status == 'True', is: ready}
- {when: conditions.Denied.status == 'True', is: failed, message: conditions.Denied.message}
- {when: conditions.InvalidRequest.status == 'True', is: failed, message: conditions.InvalidRequest.message}
- {when: "conditions.Ready.reason in ['Failed', 'Denied']", is: failed}
# `Approved` alone is not yet a certificate.
- {when: "!has(conditions.Ready)", is: progressing}
otherwise: generic
---
group: acme.cert-manager.io
kinds: [Order, Challenge]
message: status.reason
summary: status.state
# In ACME, `ready` means ready to be finalized.
states:
- {when: status.state == 'valid', is: ready}
- {when: "status.state in ['invalid', 'expired', 'errored']", is: failed}
