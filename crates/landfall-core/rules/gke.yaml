# From kubernetes/ingress-gce: pkg/apis/backendconfig and pkg/apis/frontendconfig.
group: [cloud.google.com, networking.gke.io]
kinds: [BackendConfig, FrontendConfig]
ignoresStatus: true
