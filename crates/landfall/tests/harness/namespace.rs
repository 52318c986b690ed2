//! A namespace of one test's own.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::thread;

use landfall_core::input::read_documents;
use serde_json::{Value, json};

use super::api;
use super::process::{self, Ended, Running, eventually};

/// Never the ambient `KUBECONFIG`: that may be somebody's real cluster.
pub fn kubeconfig() -> PathBuf {
    super::needed("LANDFALL_TEST_KUBECONFIG").into()
}

pub fn kubectl(args: &[&str]) -> Command {
    let mut command = Command::new("kubectl");
    command.env("KUBECONFIG", kubeconfig()).args(args);
    command
}

/// Holds a test back at its start while the lab's machine is saturated.
pub fn await_cpu() {
    thread_local!(static HAS_STARTED: Cell<bool> = const { Cell::new(false) });
    if !HAS_STARTED.replace(true) && std::env::var_os("LAB").is_some() {
        super::controllers::lab(&["await-cpu"]);
    }
}

/// What keeps the cluster busy for as long as it exists, owners first.
const ACTIVE_KINDS: [&str; 10] =
    ["hpa", "cronjobs", "jobs", "deployments", "replicasets", "statefulsets", "daemonsets", "pods", "services", "pvc"];

/// It is deleted with its content, unless `LANDFALL_TEST_KEEP` says otherwise.
pub struct Namespace {
    pub name: String,
    /// The kubeconfig that Landfall gets.
    pub kubeconfig: PathBuf,
    /// Whether one of the lab's controllers runs until the namespace is deleted.
    pub has_controller: AtomicBool,
    cluster_paths: Vec<String>,
}

impl Namespace {
    pub fn new() -> Self {
        let namespace = Self::not_yet_made();
        let metadata = json!({"name": namespace.name, "annotations": {"test": thread::current().name()}});
        api::request("POST", "/api/v1/namespaces", Some(json!({"metadata": metadata}))).unwrap();
        namespace.mount_tokens(false);
        eventually("the cluster's ConfigMap", || namespace.has("configmap/kube-root-ca.crt"));
        namespace
    }

    /// Whether pods get the default ServiceAccount's token. Few tests need it, and it costs a pod 5% more CPU.
    pub fn mount_tokens(&self, are_mounted: bool) {
        self.put(&format!(
            "{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: default}}, automountServiceAccountToken: {are_mounted}}}"
        ));
    }

    /// A pod with `runtimeClassName: $NS` runs on runc, whatever the cluster's default is.
    pub fn with_runc() -> Self {
        let mut namespace = Self::new();
        namespace.also_delete("runtimeclass/$NS");
        let class = json!({"metadata": {"name": namespace.name}, "handler": "runc"});
        api::request("POST", "/apis/node.k8s.io/v1/runtimeclasses", Some(class)).unwrap();
        namespace
    }

    pub fn not_yet_made() -> Self {
        await_cpu();
        let name = format!("t-{:08x}", RandomState::new().hash_one(()) as u32);
        Self { name, kubeconfig: kubeconfig(), has_controller: false.into(), cluster_paths: Vec::new() }
    }

    /// Has an object of the whole cluster deleted too. `$NS` stands for the namespace.
    pub fn also_delete(&mut self, object: &str) {
        self.cluster_paths.push(self.path_of(&object.replace("$NS", &self.name)));
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = process::landfall(&["-n", &self.name]);
        command.args(args).env("KUBECONFIG", &self.kubeconfig);
        command
    }

    pub fn landfall(&self, args: &[&str]) -> Ended {
        process::run(self.command(args), "")
    }

    /// Starts a command that reads `manifests`, in which `$NS` stands for the namespace.
    pub fn start(&self, verb: &str, manifests: &str, flags: &[&str]) -> Running {
        Running::start(self.command(&[&[verb, "-f", "-"], flags].concat()), manifests.replace("$NS", &self.name))
    }

    pub fn apply(&self, manifests: &str, flags: &[&str]) -> Ended {
        self.start("apply", manifests, flags).end()
    }

    /// Applies `manifests` as the release `shop`.
    pub fn release(&self, manifests: &str, flags: &[&str]) -> Ended {
        self.apply(manifests, &[&["--release", "shop"], flags].concat())
    }

    pub fn diff(&self, manifests: &str, flags: &[&str]) -> Ended {
        self.start("diff", manifests, flags).end()
    }

    /// The verdict of each revision of the release `shop`, as `number verdict`.
    #[track_caller]
    pub fn history(&self) -> Vec<String> {
        let lines = self.landfall(&["history", "shop", "-o", "json"]).exits(0).lines();
        lines
            .iter()
            .map(|line| format!("{} {}", line["revision"], line["verdict"].as_str().unwrap_or("pending")))
            .collect()
    }

    pub fn uid(&self, object: &str) -> Value {
        self.get(object)["metadata"]["uid"].clone()
    }

    /// The names of the ConfigMaps, but for the cluster's own.
    pub fn config_maps(&self) -> Vec<String> {
        let names = self.names("configmaps").replace("configmap/", "");
        names.lines().filter(|name| *name != "kube-root-ca.crt").map(str::to_owned).collect()
    }

    /// What `kubectl get KINDS -o name` prints. A label selector may follow the kinds, after a space.
    #[track_caller]
    pub fn names(&self, kinds: &str) -> String {
        let (kinds, labels) = kinds.split_once(' ').unwrap_or((kinds, ""));
        let mut lines = String::new();
        for kind in kinds.split(',') {
            let path = format!("{}?labelSelector={labels}", self.path_of(kind));
            let list = api::request("GET", &path, None).unwrap();
            let kind = list["kind"].as_str().unwrap().trim_end_matches("List").to_lowercase();
            let group = list["apiVersion"].as_str().unwrap().split_once('/').map(|(group, _)| format!(".{group}"));
            for object in list["items"].as_array().unwrap() {
                lines += &format!(
                    "{kind}{}/{}\n",
                    group.as_deref().unwrap_or(""),
                    object["metadata"]["name"].as_str().unwrap()
                );
            }
        }
        lines
    }

    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> String {
        self.kubectl_with(args, "")
    }

    #[track_caller]
    pub fn kubectl_with(&self, args: &[&str], input: &str) -> String {
        process::run(kubectl(&[&["-n", &self.name], args].concat()), input.replace("$NS", &self.name)).exits(0).stdout
    }

    /// For tests about objects that kubectl manages. [`Self::put`] is much cheaper.
    #[track_caller]
    pub fn kubectl_apply(&self, manifests: &str) {
        self.kubectl_with(&["apply", "-f", "-"], manifests);
    }

    /// Creates or updates the objects of `manifests`, in which `$NS` stands for the namespace.
    #[track_caller]
    pub fn put(&self, manifests: &str) {
        for manifest in read_documents("manifests", manifests.replace("$NS", &self.name).as_bytes()).unwrap() {
            let (group, kind) = (manifest.object.group(), manifest.object.kind().to_lowercase());
            let kind = if group.starts_with(&self.name) { format!("{kind}s.{group}") } else { kind };
            api::apply(&self.path_of(&format!("{kind}/{}", manifest.object.name())), manifest.object.into_json());
        }
    }

    #[track_caller]
    fn path_of(&self, object: &str) -> String {
        api::path_of(&self.name, object).unwrap_or_else(|| panic!("add the kind of {object} to harness/api.rs"))
    }

    #[track_caller]
    pub fn get(&self, object: &str) -> Value {
        self.find(object).unwrap_or_else(|| panic!("there is no {object}"))
    }

    #[track_caller]
    pub fn find(&self, object: &str) -> Option<Value> {
        match api::path_of(&self.name, object) {
            Some(path) => api::request("GET", &path, None),
            None => serde_json::from_str(&self.kubectl(&["get", object, "--ignore-not-found", "-o", "json"])).ok(),
        }
    }

    #[track_caller]
    pub fn create(&self, kind: &str, object: Value) {
        api::request("POST", &self.path_of(kind), Some(object)).unwrap();
    }

    /// Creates a ResourceQuota, which is enforced only once its controller has counted.
    pub fn limit(&self, name: &str, resource: &str, count: u32) {
        self.create("quota", json!({"metadata": {"name": name}, "spec": {"hard": {resource: count.to_string()}}}));
        eventually("the quota to be counted", || !self.get(&format!("quota/{name}"))["status"]["used"].is_null());
    }

    /// What `kubectl patch --type=merge` sends.
    #[track_caller]
    pub fn patch(&self, object: &str, patch: Value) {
        api::request("PATCH", &format!("{}?fieldManager=kubectl-patch", self.path_of(object)), Some(patch)).unwrap();
    }

    /// Merges into an object's status, if the object is still there.
    #[track_caller]
    pub fn patch_status(&self, object: &str, status: Value) {
        let path = format!("{}/status", self.path_of(object));
        api::request("PATCH", &path, Some(json!({"status": status})));
    }

    /// Starts the deletion of `KIND/NAME`, if it is there, or of every object of `KIND`.
    #[track_caller]
    pub fn delete(&self, object: &str) {
        let path = self.path_of(object);
        api::request("DELETE", &path, Some(json!({"propagationPolicy": "Background"})));
    }

    /// Whether there is `KIND/NAME`, or any object of `KIND`.
    #[track_caller]
    pub fn has(&self, object: &str) -> bool {
        self.find(object).is_some_and(|found| found["items"] != json!([]))
    }

    /// Gives the user `name` these rules here, and nothing anywhere else.
    pub fn grant(&self, name: &str, rules: &str) {
        let head = format!("apiVersion: rbac.authorization.k8s.io/v1, metadata: {{name: {name}}}");
        self.put(&format!(
            "---\n{{{head}, kind: Role, rules: {rules}}}\n---\n\
             {{{head}, kind: RoleBinding, roleRef: {{kind: Role, name: {name}}}, subjects: [{{kind: User, name: {name}}}]}}"
        ));
        let wanted = json!({"namespace": self.name, "verb": "get", "resource": "configmaps"});
        let review = json!({"spec": {"user": name, "resourceAttributes": wanted}});
        let ask = || api::request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", Some(review.clone()));
        eventually("the rights to take effect", || ask().unwrap()["status"]["allowed"] == true);
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        let paths = match std::env::var("LANDFALL_TEST_KEEP").as_deref() {
            Ok("namespaces") if !*self.has_controller.get_mut() => ACTIVE_KINDS.map(|kind| self.path_of(kind)).to_vec(),
            Ok("namespaces") | Err(_) => vec![format!("/api/v1/namespaces/{}", self.name)],
            Ok(_) => return,
        };
        for path in paths.iter().chain(&self.cluster_paths) {
            let options = json!({"gracePeriodSeconds": 0, "propagationPolicy": "Background"});
            // A cleanup that fails must not abort the other tests.
            let _ = std::panic::catch_unwind(|| api::request("DELETE", path, Some(options)));
        }
    }
}
