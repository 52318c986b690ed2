//! The objects that install the controller.

use landfall_core::installation::{PORT, ServiceAccount};
use landfall_core::job::GROUP;
use landfall_core::name::dns_label;
use landfall_engine::{Fault, Faults, Manifests};
use serde_json::{Value, json};

const CRD: &str = include_str!("crd.yaml");
const DEFAULT_NAMESPACE: &str = "landfall-system";

#[derive(Clone, Debug)]
#[must_use]
pub struct Installation {
    image: String,
    group: String,
    namespace: Option<String>,
    is_namespaced: bool,
}

impl Installation {
    /// By default it serves Landfall's API group in all namespaces, and creates its own namespace.
    pub fn new(image: impl Into<String>) -> Self {
        Self { image: image.into(), group: GROUP.to_owned(), namespace: None, is_namespaced: false }
    }

    /// Serves this API group, whose CRD must already be installed.
    pub fn group(self, group: impl Into<String>) -> Self {
        Self { group: group.into(), ..self }
    }

    /// Runs in this namespace, which must exist.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// Serves only the namespace that it runs in.
    pub fn own_namespace(self, is_namespaced: bool) -> Self {
        Self { is_namespaced, ..self }
    }

    pub fn manifests(&self) -> Result<Manifests, Faults> {
        dns_label("namespace", self.install_namespace(), 63).map_err(|error| Fault::new(error.to_string()))?;
        let restricted = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        let metadata = json!({"name": DEFAULT_NAMESPACE, "labels": restricted});
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        let service_account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": self.metadata()});
        let objects =
            self.namespace.is_none().then_some(namespace).into_iter().chain([service_account]).chain(self.rbac());
        let objects: Vec<String> = objects.chain([self.deployment()]).map(|object| object.to_string()).collect();
        let crd = if self.group == GROUP { CRD } else { "" };
        Ok(Manifests::default().read("the CRD", crd.as_bytes()).read("the controller", objects.join("\n").as_bytes()))
    }

    fn install_namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE)
    }

    /// The names differ so that a controller for another group can be installed next to Landfall's own.
    fn name(&self) -> &'static str {
        if self.group == GROUP { "landfall-controller" } else { "landfall-controller-compat" }
    }

    fn metadata(&self) -> Value {
        json!({"name": self.name(), "namespace": self.install_namespace()})
    }

    fn rbac(&self) -> Vec<Value> {
        let rule = |group: &str, resource: &str, verbs: &[&str]| json!({"apiGroups": [group], "resources": [resource], "verbs": verbs});
        let reconcile_rules = [
            // `delete` is for a DaemonJob whose TTL has expired.
            rule(&self.group, "daemonjobs", &["get", "list", "watch", "delete"]),
            rule(&self.group, "daemonjobs/status", &["patch"]),
            // Some clusters require this to create a Job with `blockOwnerDeletion`.
            rule(&self.group, "daemonjobs/finalizers", &["update"]),
            rule("batch", "jobs", &["get", "list", "watch", "create", "patch", "delete"]),
            rule("", "pods", &["list", "watch"]),
            rule("", "pods/log", &["get"]),
            // To mask their values in a status. Anyone who can create Jobs and read logs can already read any Secret.
            rule("", "secrets", &["get"]),
            rule("", "events", &["list", "watch", "create"]),
        ];
        let mut lease = rule("coordination.k8s.io", "leases", &["get", "watch", "patch", "delete"]);
        lease["resourceNames"] = json!([format!("landfall.controller.{}", self.group)]);
        let (mut namespaced, mut cluster_wide) =
            (vec![rule("coordination.k8s.io", "leases", &["create"]), lease], Vec::new());
        if self.is_namespaced { &mut namespaced } else { &mut cluster_wide }.extend(reconcile_rules);
        cluster_wide.push(rule("", "nodes", &["list", "watch"]));
        self.service_account().grants(cluster_wide, namespaced).collect()
    }

    fn service_account(&self) -> ServiceAccount<'_> {
        ServiceAccount { name: self.name(), namespace: self.install_namespace() }
    }

    fn deployment(&self) -> Value {
        let labels = json!({"app.kubernetes.io/name": self.name()});
        let mut args = vec![
            "controller".to_owned(),
            "run".to_owned(),
            format!("--listen=:{PORT}"),
            format!("--group={}", self.group),
        ];
        args.extend(self.is_namespaced.then(|| format!("--namespace={}", self.install_namespace())));
        let container = json!({
            "name": "controller",
            "image": self.image,
            "args": args,
            "resources": {"requests": {"cpu": "20m", "memory": "64Mi"}, "limits": {"memory": "512Mi"}},
        });
        let mut spec = self.service_account().pod_spec(container);
        // Spread the replicas, because a node that fails during a run may be the leader's.
        spec["topologySpreadConstraints"] = json!([{
            "topologyKey": "kubernetes.io/hostname", "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": {"matchLabels": labels},
        }]);
        json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": self.metadata(),
            "spec": {
                "replicas": 2, "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": spec},
            },
        })
    }
}
