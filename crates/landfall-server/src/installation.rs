//! The objects that run the server in a cluster, with the rights that its configuration needs and no more.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use landfall_core::installation::{Account, PORT, USER};
use landfall_core::name::dns_label;
use landfall_core::object::is_custom_group;
use landfall_engine::{Fault, Faults, Manifests};
use landfall_runtime::files::read_file;
use serde_json::{Value, json};

use crate::Config;

const HOME: &str = "landfall";
const NAME: &str = "landfall-server";
const OWN: [&str; 3] = ["get", "create", "delete"];
const WATCHED: [&str; 2] = ["list", "watch"];

/// How the server is to be installed.
#[derive(Debug)]
pub struct Installation {
    /// The server's image.
    pub image: String,
    /// A namespace that exists, for the server and its workloads; otherwise one is made.
    pub namespace: Option<String>,
    /// A Secret whose key `url` has PostgreSQL's address; otherwise SQLite is kept on a claim.
    pub database_secret: Option<String>,
    /// The configuration.
    pub config: Config,
}

/// The verbs for each API group and resource.
#[derive(Default)]
struct Rights(BTreeMap<(String, String), BTreeSet<&'static str>>);

impl Rights {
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
    /// The objects.
    pub fn manifests(&self) -> Result<Manifests, Faults> {
        dns_label("namespace", self.home(), 63).map_err(|error| Fault::new(error.to_string()))?;
        let baseline = json!({"name": HOME, "labels": {"pod-security.kubernetes.io/enforce": "baseline"}});
        let namespace =
            self.namespace.is_none().then(|| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": baseline}));
        let disk = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "10Gi"}}});
        let claim = self.database_secret.is_none().then(|| self.object("v1", "PersistentVolumeClaim", "spec", disk));
        let files = self.config.path.as_deref().map(|path| self.files(path)).transpose()?;
        let files = files.map(|files| self.object("v1", "ConfigMap", "data", json!(files)));
        let account = self.object("v1", "ServiceAccount", "automountServiceAccountToken", true.into());
        let ports = json!([{"name": "http", "port": 80, "targetPort": "http"}]);
        let service = self.object("v1", "Service", "spec", json!({"selector": labels(), "ports": ports}));
        let objects = namespace.into_iter().chain([account]).chain(self.grants()?).chain(files).chain(claim);
        let objects: Vec<String> =
            objects.chain([service, self.deployment()]).map(|object| object.to_string()).collect();
        Ok(Manifests::default().read("the server", objects.join("\n").as_bytes()))
    }

    fn home(&self) -> &str {
        self.namespace.as_deref().unwrap_or(HOME)
    }

    fn object(&self, api_version: &str, kind: &str, key: &str, content: Value) -> Value {
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": NAME, "namespace": self.home()}, key: content})
    }

    /// The configuration, the files that it names, and the other templates beside it, which those may include.
    fn files(&self, path: &Path) -> Result<BTreeMap<String, String>, Fault> {
        let folder = Path::new(".").join(path.parent().unwrap_or(path));
        let beside = std::fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.file_name().into());
        let beside = beside.filter(|name: &std::path::PathBuf| name.extension().is_some_and(|end| end == "j2"));
        let named =
            self.config.templates.values().map(|template| &template.file).chain(&self.config.rule_files).cloned();
        let text = |path: &Path| {
            let refusal = |_| Fault::new("a ConfigMap holds UTF-8; save it so").in_file(path.display().to_string());
            String::from_utf8(read_file(path)?).map_err(refusal)
        };
        let mut files = BTreeMap::from([("landfall-serve.yaml".to_owned(), text(path)?)]);
        for file in named.chain(beside) {
            let name = file.strip_prefix(".").unwrap_or(&file).to_string_lossy();
            if !name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
                let fault = Fault::new("a ConfigMap has no folders, and plain names").in_file(name);
                return Err(fault.with_hint(
                    "put the file beside the configuration, and name it with letters, digits, \".\" and \"-\"",
                ));
            }
            files.insert(name.into_owned(), text(&folder.join(&file))?);
        }
        Ok(files)
    }

    fn rights_for_workloads(&self) -> Result<Rights, Faults> {
        let mut rights = Rights::default();
        for (group, resource) in [("batch", "jobs"), ("apps", "deployments"), ("", "services"), ("", "secrets")] {
            rights.allow(group, resource, &OWN);
        }
        for (group, resource) in
            [("batch", "jobs"), ("apps", "deployments"), ("apps", "replicasets"), ("", "pods"), ("", "events")]
        {
            rights.allow(group, resource, &WATCHED);
        }
        rights.allow("batch", "jobs", &["patch"]);
        rights.allow("", "pods/log", &["get"]);
        // The guard looks whether what is deleted owns a claim.
        rights.allow("", "persistentvolumeclaims", &["list"]);
        if self.config.services.ingress.is_some() {
            rights.allow("networking.k8s.io", "ingresses", &OWN);
        }
        if self.config.services.disk.is_some() {
            rights.allow("", "persistentvolumeclaims", &["get", "create", "watch"]);
        }
        for template in self.config.templates.values() {
            for object in template.rehearse()? {
                rights.allow(object.group(), &plural(object.kind()), &OWN);
                if object.is_workload() || is_custom_group(object.group()) {
                    rights.allow(object.group(), &plural(object.kind()), &WATCHED);
                    rights.allow("", "persistentvolumeclaims", &WATCHED);
                }
                if object.is_workload() {
                    // To stop one that the guard keeps.
                    rights.allow(object.group(), &plural(object.kind()), &["patch"]);
                }
                if is_custom_group(object.group()) {
                    ["statefulsets", "daemonsets"]
                        .into_iter()
                        .for_each(|resource| rights.allow("apps", resource, &WATCHED));
                }
            }
        }
        Ok(rights)
    }

    fn grants(&self) -> Result<Vec<Value>, Faults> {
        let (mut at_home, mut everywhere) = (self.rights_for_workloads()?, Rights::default());
        if self.config.namespace_prefix.is_some() {
            everywhere = std::mem::take(&mut at_home);
            everywhere.allow("", "namespaces", &["get", "create"]);
        }
        everywhere.allow("", "nodes", &WATCHED);
        Ok(self.account().grants(everywhere.rules().collect(), at_home.rules().collect()).collect())
    }

    fn account(&self) -> Account<'_> {
        Account { name: NAME, namespace: self.home() }
    }

    fn deployment(&self) -> Value {
        let (mut args, mut volumes, mut mounts) =
            (vec!["serve".to_owned(), format!("--listen=:{PORT}")], Vec::new(), Vec::new());
        if self.config.path.is_some() {
            args.push("--config=/config/landfall-serve.yaml".to_owned());
            volumes.push(json!({"name": "config", "configMap": {"name": NAME}}));
            mounts.push(json!({"name": "config", "mountPath": "/config"}));
        }
        let database = match &self.database_secret {
            Some(secret) => {
                json!({"name": "LANDFALL_DATABASE", "valueFrom": {"secretKeyRef": {"name": secret, "key": "url"}}})
            }
            None => {
                volumes.push(json!({"name": "data", "persistentVolumeClaim": {"claimName": NAME}}));
                mounts.push(json!({"name": "data", "mountPath": "/data"}));
                json!({"name": "LANDFALL_DATABASE", "value": "sqlite:/data/server.db"})
            }
        };
        let container = json!({
            "name": "server",
            "image": self.image,
            "args": args,
            "env": [database],
            "resources": {"requests": {"cpu": "50m", "memory": "96Mi"}, "limits": {"memory": "1Gi"}},
            "volumeMounts": mounts,
        });
        let mut pod = self.account().pod_spec(container);
        (pod["securityContext"]["fsGroup"], pod["volumes"]) = (USER.into(), volumes.into());
        let (replicas, strategy) = if self.database_secret.is_some() { (2, "RollingUpdate") } else { (1, "Recreate") };
        let template = json!({"metadata": {"labels": labels()}, "spec": pod});
        let spec = json!({"replicas": replicas, "strategy": {"type": strategy}, "selector": {"matchLabels": labels()}, "template": template});
        self.object("apps/v1", "Deployment", "spec", spec)
    }
}

fn labels() -> Value {
    json!({"app.kubernetes.io/name": NAME})
}

/// There is no cluster to ask, so this is the guess that Kubernetes' own clients make.
fn plural(kind: &str) -> String {
    let kind = kind.to_lowercase();
    match kind.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
        _ if kind.ends_with(['s', 'x']) => format!("{kind}es"),
        _ => format!("{kind}s"),
    }
}
