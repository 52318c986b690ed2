//! Parts shared by the install manifests of the controller and the server.

use serde_json::{Value, json};

const RBAC: &str = "rbac.authorization.k8s.io";
pub const PORT: u16 = 8080;
/// The non-root UID of the container image.
pub const USER: u32 = 65532;

/// A ServiceAccount, named after the component that uses it.
#[derive(Clone, Copy, Debug)]
pub struct ServiceAccount<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
}

impl ServiceAccount<'_> {
    /// The ClusterRole, the Role and their bindings. A role without rules is omitted.
    pub fn grants(self, cluster_rules: Vec<Value>, namespace_rules: Vec<Value>) -> impl Iterator<Item = Value> + use<> {
        let Self { name, namespace } = self;
        let subject = json!({"kind": "ServiceAccount", "name": name, "namespace": namespace});
        let scopes = [
            ("ClusterRole", json!({"name": format!("{name}.{namespace}")}), cluster_rules),
            ("Role", json!({"name": name, "namespace": namespace}), namespace_rules),
        ];
        scopes.into_iter().filter(|(.., rules)| !rules.is_empty()).flat_map(move |(role, metadata, rules)| {
            let reference = json!({"apiGroup": RBAC, "kind": role, "name": metadata["name"]});
            let version = format!("{RBAC}/v1");
            [
                json!({"apiVersion": version, "kind": role, "metadata": metadata, "rules": rules}),
                json!({
                    "apiVersion": version, "kind": format!("{role}Binding"), "metadata": metadata,
                    "roleRef": reference, "subjects": [subject],
                }),
            ]
        })
    }

    /// A pod spec that meets the restricted Pod Security Standard. `container` must answer probes on [`PORT`].
    pub fn pod_spec(self, mut container: Value) -> Value {
        let probe = |path: &str, period: u32| {
            let request = json!({"path": path, "port": "http"});
            json!({"httpGet": request, "periodSeconds": period, "timeoutSeconds": 5})
        };
        container["ports"] = json!([{"name": "http", "containerPort": PORT}]);
        (container["livenessProbe"], container["readinessProbe"]) = (probe("/healthz", 20), probe("/readyz", 2));
        container["securityContext"] = json!({
            "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]},
        });
        json!({
            "serviceAccountName": self.name,
            "enableServiceLinks": false,
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "securityContext": {
                "runAsNonRoot": true, "runAsUser": USER, "runAsGroup": USER,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [container],
        })
    }
}
