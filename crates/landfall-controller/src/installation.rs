//! The objects that install the controller.

use landfall_core::installation::{Account, PORT};
use landfall_core::job::GROUP;
use landfall_core::name::dns_label;
use landfall_engine::{Fault, Faults, Manifests};
use serde_json::{Value, json};

const DEFINITION: &str = include_str!("definition.yaml");
const HOME: &str = "landfall-system";

/// How the controller is to be installed.
#[derive(Clone, Debug)]
#[must_use]
pub struct Installation {
    image: String,
    group: String,
    namespace: Option<String>,
    is_confined: bool,
}

impl Installation {
    /// For Landfall's own DaemonJobs in every namespace, from a namespace of its own.
    pub fn new(image: impl Into<String>) -> Self {
        Self { image: image.into(), group: GROUP.to_owned(), namespace: None, is_confined: false }
    }

    /// Serves this API group, whose definition is in the cluster already.
    pub fn group(self, group: impl Into<String>) -> Self {
        Self { group: group.into(), ..self }
    }

    /// Runs in this namespace, which exists.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// Serves only the namespace that it runs in.
    pub fn own_namespace(self, is_confined: bool) -> Self {
        Self { is_confined, ..self }
    }

    /// The objects.
    pub fn manifests(&self) -> Result<Manifests, Faults> {
        dns_label("namespace", self.home(), 63).map_err(|error| Fault::new(error.to_string()))?;
        let restricted = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": HOME, "labels": restricted}});
        let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": self.metadata()});
        let objects = self.namespace.is_none().then_some(namespace).into_iter().chain([account]).chain(self.rights());
        let objects: Vec<String> = objects.chain([self.deployment()]).map(|object| object.to_string()).collect();
        let definition = if self.group == GROUP { DEFINITION } else { "" };
        Ok(Manifests::default()
            .read("the definition", definition.as_bytes())
            .read("the controller", objects.join("\n").as_bytes()))
    }

    fn home(&self) -> &str {
        self.namespace.as_deref().unwrap_or(HOME)
    }

    /// One for each group can stand side by side.
    fn name(&self) -> &'static str {
        if self.group == GROUP { "landfall-controller" } else { "landfall-controller-compat" }
    }

    fn metadata(&self) -> Value {
        json!({"name": self.name(), "namespace": self.home()})
    }

    fn rights(&self) -> Vec<Value> {
        let rule = |group: &str, resource: &str, verbs: &[&str]| json!({"apiGroups": [group], "resources": [resource], "verbs": verbs});
        let work = [
            // It deletes one whose time to live has passed.
            rule(&self.group, "daemonjobs", &["get", "list", "watch", "delete"]),
            rule(&self.group, "daemonjobs/status", &["patch"]),
            // Some clusters ask this of whoever makes a Job that holds up its owner's deletion.
            rule(&self.group, "daemonjobs/finalizers", &["update"]),
            rule("batch", "jobs", &["get", "list", "watch", "create", "patch", "delete"]),
            rule("", "pods", &["list", "watch"]),
            rule("", "pods/log", &["get"]),
            // To mask their values in a status. Whoever may make Jobs and read logs can read any Secret already.
            rule("", "secrets", &["get"]),
            rule("", "events", &["list", "watch", "create"]),
        ];
        let mut lease = rule("coordination.k8s.io", "leases", &["get", "watch", "patch", "delete"]);
        lease["resourceNames"] = json!([format!("landfall.controller.{}", self.group)]);
        let (mut at_home, mut everywhere) =
            (vec![rule("coordination.k8s.io", "leases", &["create"]), lease], Vec::new());
        if self.is_confined { &mut at_home } else { &mut everywhere }.extend(work);
        everywhere.push(rule("", "nodes", &["list", "watch"]));
        self.account().grants(everywhere, at_home).collect()
    }

    fn account(&self) -> Account<'_> {
        Account { name: self.name(), namespace: self.home() }
    }

    fn deployment(&self) -> Value {
        let labels = json!({"app.kubernetes.io/name": self.name()});
        let mut args = vec![
            "controller".to_owned(),
            "run".to_owned(),
            format!("--listen=:{PORT}"),
            format!("--group={}", self.group),
        ];
        args.extend(self.is_confined.then(|| format!("--namespace={}", self.home())));
        let container = json!({
            "name": "controller",
            "image": self.image,
            "args": args,
            "resources": {"requests": {"cpu": "20m", "memory": "64Mi"}, "limits": {"memory": "512Mi"}},
        });
        let mut spec = self.account().pod_spec(container);
        // The node that a run finds dead may be the leader's.
        spec["topologySpreadConstraints"] = json!([{
            "topologyKey": "kubernetes.io/hostname", "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": {"matchLabels": labels},
        }]);
        json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": self.metadata(),
            "spec": {"replicas": 2, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}},
        })
    }
}
