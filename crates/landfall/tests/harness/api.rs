//! The requests that tests make all the time. They share one `kubectl proxy`, since each kubectl costs 0.1 s of CPU.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use serde_json::Value;

use super::namespace::kubeconfig;

/// The API version, the plural, and the other names by which tests call a kind.
type Kind = (&'static str, &'static str, &'static [&'static str]);

const CLUSTER_SCOPED: &[Kind] = &[
    ("v1", "namespaces", &[]),
    ("v1", "nodes", &[]),
    ("v1", "persistentvolumes", &["pv"]),
    ("admissionregistration.k8s.io/v1", "validatingadmissionpolicies", &["validatingadmissionpolicy"]),
    ("admissionregistration.k8s.io/v1", "validatingadmissionpolicybindings", &[]),
    ("admissionregistration.k8s.io/v1", "validatingwebhookconfigurations", &[]),
    ("apiextensions.k8s.io/v1", "customresourcedefinitions", &["crd"]),
    ("apiregistration.k8s.io/v1", "apiservices", &[]),
    ("node.k8s.io/v1", "runtimeclasses", &["runtimeclass"]),
    ("rbac.authorization.k8s.io/v1", "clusterrolebindings", &[]),
    ("rbac.authorization.k8s.io/v1", "clusterroles", &[]),
    ("scheduling.k8s.io/v1", "priorityclasses", &["priorityclass"]),
];

const NAMESPACED: &[Kind] = &[
    ("v1", "configmaps", &[]),
    ("v1", "events", &[]),
    ("v1", "persistentvolumeclaims", &["pvc"]),
    ("v1", "pods", &[]),
    ("v1", "resourcequotas", &["quota"]),
    ("v1", "secrets", &[]),
    ("v1", "serviceaccounts", &[]),
    ("v1", "services", &[]),
    ("apps/v1", "daemonsets", &[]),
    ("apps/v1", "deployments", &["deploy"]),
    ("apps/v1", "replicasets", &[]),
    ("apps/v1", "statefulsets", &[]),
    ("autoscaling/v2", "horizontalpodautoscalers", &["hpa"]),
    ("batch/v1", "cronjobs", &[]),
    ("batch/v1", "jobs", &[]),
    ("cert-manager.io/v1", "certificates", &[]),
    ("coordination.k8s.io/v1", "leases", &[]),
    ("landfall.dev/v1", "daemonjobs", &["daemonjobs.landfall.dev"]),
    ("networking.k8s.io/v1", "ingresses", &["ingress"]),
    ("networking.k8s.io/v1", "networkpolicies", &[]),
    ("rbac.authorization.k8s.io/v1", "rolebindings", &[]),
    ("rbac.authorization.k8s.io/v1", "roles", &[]),
    ("sparkoperator.k8s.io/v1beta2", "sparkapplications", &[]),
];

/// The proxy ends when this process does, which closes its standard input.
static PROXY: LazyLock<(String, ureq::Agent, Child)> = LazyLock::new(|| {
    let mut shell = Command::new("sh");
    shell.args(["-c", "kubectl proxy --port=0 --address=127.0.0.1 --reject-paths=^$ 2>/dev/null & read _; kill $!"]);
    let mut child = shell.env("KUBECONFIG", kubeconfig()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
    (line.rsplit(' ').next().unwrap().to_owned(), agent, child)
});

/// Where the API server can be reached in plain HTTP, without credentials.
pub fn address() -> &'static str {
    &PROXY.0
}

/// The path of `KIND` or `KIND/NAME`, for the kinds that are known here, and the tests' own `PLURAL.GROUP`.
pub fn path_of(namespace: &str, object: &str) -> Option<String> {
    let (word, name) = object.split_at(object.find('/').unwrap_or(object.len()));
    if let Some((plural, group)) = word.split_once('.').filter(|(_, group)| group.starts_with(namespace)) {
        return Some(format!("/apis/{group}/v1/namespaces/{namespace}/{plural}{name}"));
    }
    let is_called = |plural: &str| [Some(plural), plural.strip_suffix('s')].contains(&Some(word));
    let find =
        |kinds: &'static [Kind]| kinds.iter().find(|(_, plural, others)| is_called(plural) || others.contains(&word));
    let ((version, plural, _), scope) = match find(CLUSTER_SCOPED) {
        Some(kind) => (kind, String::new()),
        None => (find(NAMESPACED)?, format!("/namespaces/{namespace}")),
    };
    let root = if version.contains('/') { "apis" } else { "api" };
    Some(format!("/{root}/{version}{scope}/{plural}{name}"))
}

/// The answer, unless it is "not found". A `PATCH` is a merge patch.
#[track_caller]
pub fn request(method: &str, path: &str, body: Option<Value>) -> Option<Value> {
    send(method, path, if method == "PATCH" { "application/merge-patch+json" } else { "application/json" }, body)
}

/// What `kubectl apply --server-side --force-conflicts` sends.
#[track_caller]
pub fn apply(path: &str, object: Value) {
    let path = format!("{path}?fieldManager=kubectl&force=true");
    send("PATCH", &path, "application/apply-patch+yaml", Some(object)).unwrap();
}

#[track_caller]
fn send(method: &str, path: &str, format: &str, body: Option<Value>) -> Option<Value> {
    let (address, agent, _) = &*PROXY;
    let request = ureq::http::Request::builder().method(method).uri(format!("http://{address}{path}"));
    let body = body.map(|body| body.to_string()).unwrap_or_default();
    let mut answer = agent.run(request.header("content-type", format).body(body).unwrap()).unwrap();
    let (status, text) = (answer.status(), answer.body_mut().read_to_string().unwrap());
    assert!(status.is_success() || status == 404, "{method} {path}: {status} {text}");
    status.is_success().then(|| serde_json::from_str(&text).unwrap())
}
