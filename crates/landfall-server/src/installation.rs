//! The manifests that run the server in a cluster, with only the RBAC permissions that its configuration needs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use landfall_core::installation::{PORT, ServiceAccount, USER};
use landfall_core::name::dns_label;
use landfall_core::object::is_custom_group;
use landfall_engine::{Fault, Faults, Manifests};
use landfall_runtime::files::read_file;
use serde_json::{Value, json};

use crate::Config;
use crate::workload::SERVER as NAME;

const DEFAULT_NAMESPACE: &str = "landfall";
const MANAGE: [&str; 3] = ["get", "create", "delete"];
const WATCH: [&str; 2] = ["list", "watch"];

#[derive(Debug)]
pub struct Installation {
    pub image: String,
    /// An existing namespace for the server and its workloads. Without it, one is created.
    pub namespace: Option<String>,
    /// A Secret whose key `url` holds the PostgreSQL URL. Without it, the server uses SQLite on a PVC.
    pub database_secret: Option<String>,
    /// A Secret whose keys become the server's environment, for its OpenID Connect and S3 credentials.
    pub env_secret: Option<String>,
    pub config: Config,
}

/// The verbs for each API group and resource.
#[derive(Default)]
struct Permissions(BTreeMap<(String, String), BTreeSet<&'static str>>);

impl Permissions {
    fn allow(&mut self, group: &str, resource: &str, verbs: &[&'static str]) {
        self.0.entry((group.to_owned(), resource.to_owned())).or_default().extend(verbs);
    }

    fn rules(&self) -> impl Iterator<Item = Value> {
        self.0
            .iter()
            .map(|((group, resource), verbs)| json!({"apiGroups": [group], "resources": [resource], "verbs": verbs}))
    }
}

impl Installation {
    pub fn manifests(&self) -> Result<Manifests, Faults> {
        dns_label("namespace", self.target_namespace(), 63).map_err(|error| Fault::new(error.to_string()))?;
        if self.config.files.storage.as_ref().is_some_and(|storage| !storage.starts_with("s3://")) {
            let fault = Fault::new("files.storage is a folder, which the server's pod would not have");
            return Err(fault.with_hint("leave it out to get a PersistentVolumeClaim, or use s3://").into());
        }
        let baseline = json!({"name": DEFAULT_NAMESPACE, "labels": {"pod-security.kubernetes.io/enforce": "baseline"}});
        let namespace =
            self.namespace.is_none().then(|| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": baseline}));
        let pvc = self.disks().map(|(name, _)| {
            let disk = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "10Gi"}}});
            let mut pvc = self.object("v1", "PersistentVolumeClaim", "spec", disk);
            pvc["metadata"]["name"] = name.into();
            pvc
        });
        let files = self.config.path.as_deref().map(|path| self.files(path)).transpose()?;
        let files = files.map(|files| self.object("v1", "ConfigMap", "data", json!(files)));
        let account = self.object("v1", "ServiceAccount", "automountServiceAccountToken", true.into());
        let ports = json!([{"name": "http", "port": 80, "targetPort": "http"}]);
        let service = self.object("v1", "Service", "spec", json!({"selector": labels(), "ports": ports}));
        let objects = namespace.into_iter().chain([account]).chain(self.grants()?).chain(files).chain(pvc);
        let objects: Vec<String> =
            objects.chain([service, self.deployment()]).map(|object| object.to_string()).collect();
        Ok(Manifests::default().read("the server", objects.join("\n").as_bytes()))
    }

    /// Each PVC and its path. Users' files get their own, so that they cannot fill the database's.
    fn disks(&self) -> impl Iterator<Item = (String, &'static str)> {
        let files = self.config.files.storage.is_none().then(|| (format!("{NAME}-files"), "/data/server.db.files"));
        [(NAME.to_owned(), "/data")].into_iter().chain(files).filter(|_| self.database_secret.is_none())
    }

    fn target_namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE)
    }

    fn object(&self, api_version: &str, kind: &str, key: &str, content: Value) -> Value {
        let metadata = json!({"name": NAME, "namespace": self.target_namespace()});
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, key: content})
    }

    /// The configuration, the files that it names, and the other templates in its folder, which those may include.
    fn files(&self, path: &Path) -> Result<BTreeMap<String, String>, Fault> {
        let folder = Path::new(".").join(path.parent().unwrap_or(path));
        let siblings = std::fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.file_name().into());
        let siblings = siblings.filter(|name: &std::path::PathBuf| name.extension().is_some_and(|end| end == "j2"));
        let named =
            self.config.templates.values().map(|template| &template.file).chain(&self.config.rule_files).cloned();
        let text = |path: &Path| {
            let refusal =
                |_| Fault::new("the file must be UTF-8 to go into a ConfigMap").in_file(path.display().to_string());
            String::from_utf8(read_file(path)?).map_err(refusal)
        };
        let mut files = BTreeMap::from([("landfall-serve.yaml".to_owned(), text(path)?)]);
        for file in named.chain(siblings) {
            let name = file.strip_prefix(".").unwrap_or(&file).to_string_lossy();
            if !name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
                let fault = Fault::new("this path is not a valid ConfigMap key").in_file(name);
                return Err(fault.with_hint(
                    "put the file beside the configuration, and name it with letters, digits, \".\" and \"-\"",
                ));
            }
            files.insert(name.into_owned(), text(&folder.join(&file))?);
        }
        Ok(files)
    }

    fn workload_permissions(&self) -> Result<Permissions, Faults> {
        let mut permissions = Permissions::default();
        for (group, resource) in
            [("batch", "jobs"), ("apps", "deployments"), ("networking.k8s.io", "networkpolicies"), ("", "secrets")]
        {
            permissions.allow(group, resource, &MANAGE);
        }
        for (group, resource) in
            [("batch", "jobs"), ("apps", "deployments"), ("apps", "replicasets"), ("", "pods"), ("", "events")]
        {
            permissions.allow(group, resource, &WATCH);
        }
        permissions.allow("batch", "jobs", &["patch"]);
        permissions.allow("", "pods/log", &["get"]);
        // The guard checks whether an object owns a PVC before it is deleted.
        permissions.allow("", "persistentvolumeclaims", &["list"]);
        permissions.allow("", "pods/exec", &["get", "create"]);
        // The services that format 1 has launched have these.
        permissions.allow("", "services", &["get", "delete"]);
        permissions.allow("networking.k8s.io", "ingresses", &["get", "delete"]);
        if self.config.services.disk.is_some() {
            permissions.allow("", "persistentvolumeclaims", &["get", "create", "watch"]);
        }
        for template in self.config.templates.values() {
            for object in template.render_example()? {
                permissions.allow(object.group(), &plural(object.kind()), &MANAGE);
                if object.is_workload() || is_custom_group(object.group()) {
                    permissions.allow(object.group(), &plural(object.kind()), &WATCH);
                    permissions.allow("", "persistentvolumeclaims", &WATCH);
                }
                if object.is_workload() {
                    // To stop the pods of a workload that the guard keeps.
                    permissions.allow(object.group(), &plural(object.kind()), &["patch"]);
                }
                if is_custom_group(object.group()) {
                    permissions.allow("apps", "statefulsets", &WATCH);
                    permissions.allow("apps", "daemonsets", &WATCH);
                }
            }
        }
        Ok(permissions)
    }

    fn grants(&self) -> Result<Vec<Value>, Faults> {
        let (mut namespaced, mut cluster_wide) = (self.workload_permissions()?, Permissions::default());
        if self.config.namespace_prefix.is_some() {
            cluster_wide = std::mem::take(&mut namespaced);
            cluster_wide.allow("", "namespaces", &["get", "create"]);
        }
        cluster_wide.allow("", "nodes", &WATCH);
        Ok(self.account().grants(cluster_wide.rules().collect(), namespaced.rules().collect()).collect())
    }

    fn account(&self) -> ServiceAccount<'_> {
        ServiceAccount { name: NAME, namespace: self.target_namespace() }
    }

    fn deployment(&self) -> Value {
        let (mut args, mut volumes, mut mounts) =
            (vec!["serve".to_owned(), format!("--listen=:{PORT}"), "--dial-pods".to_owned()], Vec::new(), Vec::new());
        if self.config.path.is_some() {
            args.push("--config=/config/landfall-serve.yaml".to_owned());
            volumes.push(json!({"name": "config", "configMap": {"name": NAME}}));
            mounts.push(json!({"name": "config", "mountPath": "/config"}));
        }
        let database = match &self.database_secret {
            Some(secret) => {
                json!({"name": "LANDFALL_DATABASE", "valueFrom": {"secretKeyRef": {"name": secret, "key": "url"}}})
            }
            None => json!({"name": "LANDFALL_DATABASE", "value": "sqlite:/data/server.db"}),
        };
        for (name, path) in self.disks() {
            volumes.push(json!({"name": name, "persistentVolumeClaim": {"claimName": name}}));
            mounts.push(json!({"name": name, "mountPath": path}));
        }
        let container = json!({
            "name": "server",
            "image": self.image,
            "args": args,
            "env": [database],
            "envFrom": Vec::from_iter(self.env_secret.iter().map(|name| json!({"secretRef": {"name": name}}))),
            "resources": {"requests": {"cpu": "50m", "memory": "96Mi"}, "limits": {"memory": "1Gi"}},
            "volumeMounts": mounts,
        });
        let mut pod = self.account().pod_spec(container);
        (pod["securityContext"]["fsGroup"], pod["volumes"]) = (USER.into(), volumes.into());
        let (replicas, strategy) = if self.database_secret.is_some() { (2, "RollingUpdate") } else { (1, "Recreate") };
        let template = json!({"metadata": {"labels": labels()}, "spec": pod});
        let spec = json!({
            "replicas": replicas,
            "strategy": {"type": strategy},
            "selector": {"matchLabels": labels()},
            "template": template,
        });
        self.object("apps/v1", "Deployment", "spec", spec)
    }
}

fn labels() -> Value {
    json!({"app.kubernetes.io/name": NAME})
}

/// Discovery needs a cluster, so this guesses the resource name as client-go does.
fn plural(kind: &str) -> String {
    let kind = kind.to_lowercase();
    match kind.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
        _ if kind == "endpoints" => kind,
        _ if ["s", "x", "ch", "sh"].iter().any(|end| kind.ends_with(end)) => format!("{kind}es"),
        _ => format!("{kind}s"),
    }
}
