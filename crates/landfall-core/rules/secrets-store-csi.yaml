# From kubernetes-sigs/secrets-store-csi-driver: apis/v1.
# Older versions declare a list of pods in the status, which says nothing of the class itself.
group: secrets-store.csi.x-k8s.io
kinds: [SecretProviderClass]
ignoresStatus: true
