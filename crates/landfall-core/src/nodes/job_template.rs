//! From a pod template to one node's Job.

use std::time::Duration;

use serde_json::{Value, json};

use super::{RunPolicy, ledger, placement};
use crate::field::Field;
use crate::job::{EACH_NODE, NODE};
use crate::object::{Object, ObjectRef};
use crate::run::{self, Command, Lifetime};
use crate::track::{ObjectFilter, PATIENCE};

const HOST_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// What is the same for all the Jobs of a run, from its start to its end.
#[derive(Clone, Debug)]
pub struct JobTemplate {
    pub(super) subject: ObjectRef,
    run: String,
    pod: Object,
    /// The UID of the DaemonJob.
    pub owner: Option<String>,
    /// Whether nodes that come later get a Job too.
    pub(super) covers_new_nodes: bool,
    /// The only nodes that are wanted, if any are named.
    pub named: Vec<String>,
    /// As the annotation `landfall.dev/patience` has it.
    pub patience: Option<String>,
    /// How long after its end the cluster deletes a Job.
    pub ttl: Option<Duration>,
    /// Whether a field that the API does not know is an error.
    pub is_strict: bool,
}

impl JobTemplate {
    /// The blueprint of the run `run` of `pod`, which is a pod template. Its Jobs are named after `subject`.
    pub fn new(subject: ObjectRef, run: &str, pod: Object) -> Self {
        Self {
            subject,
            run: run.to_owned(),
            pod: prepared(pod),
            owner: None,
            covers_new_nodes: false,
            named: Vec::new(),
            patience: None,
            ttl: None,
            is_strict: false,
        }
    }

    /// What the names of the Jobs start with.
    fn stem(&self) -> &str {
        shortened(&self.subject.name, 20)
    }

    /// The DaemonJob, or else what stands for the run in causes.
    pub fn subject(&self) -> &ObjectRef {
        &self.subject
    }

    /// What the watches of this run keep.
    pub fn filter(&self) -> ObjectFilter {
        ObjectFilter::of_node_run(&self.run, self.stem(), &self.subject.name)
    }

    /// Why the node is not one of the run's.
    pub(super) fn objection(&self, node: &Object) -> Option<String> {
        if !self.named.is_empty() && !self.named.iter().any(|name| name == node.name()) {
            return Some("it is not one of the nodes that were named".to_owned());
        }
        placement::objection(self.pod.at("spec"), node)
    }

    /// What stands for the node in the ledger. Where new nodes are covered, one that takes another's name is new.
    pub(super) fn key(&self, name: &str, uid: &str) -> u64 {
        if self.covers_new_nodes { ledger::key(&[name, uid]) } else { ledger::key(&[name]) }
    }

    /// The name is a function of the run and the node, so that no restart can make a second Job. It leaves room for a
    /// pod's suffix.
    pub(super) fn job_name(&self, node: &str, key: u64, is_second: bool) -> ObjectRef {
        let hash = ledger::key(&[&self.run, &format!("{key:016x}"), if is_second { "second" } else { "" }]) >> 16;
        let host = shortened(node.split('.').next().unwrap_or_default(), 22);
        let name = format!("{}-{host}-{hash:012x}", self.stem());
        ObjectRef::new("batch/v1", "Job", self.subject.namespace.as_deref(), &name)
    }

    /// The Job of one node. `is_limited` says that other nodes wait for its place.
    pub(super) fn job(
        &self,
        name: &str,
        node: &str,
        pod: Option<&Object>,
        policy: &RunPolicy,
        is_limited: bool,
    ) -> Object {
        let mut pod = pod.map_or_else(|| self.pod.clone(), |pod| prepared(pod.clone()));
        placement::pin(&mut pod.0["spec"], node);
        self.mark(&mut pod, node);
        let lifetime = Lifetime { deadline: policy.deadline, ttl: self.ttl };
        let mut job = run::job(self.subject.namespace.as_deref().unwrap_or_default(), name, pod, lifetime);
        self.mark(&mut job, node);
        job.set(&["spec", "backoffLimit"], policy.retries.min(i32::MAX as u32));
        if policy.retries > 0 {
            // Or a retry could start beside a pod that is still stopping.
            job.set(&["spec", "podReplacementPolicy"], "Failed");
        }
        // A rejected pod must not hold a place, nor give it up and still be admitted later. So it only gets the moment
        // that a quota takes to notice the end of the pod before it.
        let patience: Vec<&str> =
            is_limited.then_some("pod-rejected=5s").into_iter().chain(self.patience.as_deref()).collect();
        if !patience.is_empty() {
            job.set(&["metadata", "annotations", PATIENCE], patience.join(","));
        }
        if let Some(uid) = &self.owner {
            let ObjectRef { api_version, kind, name, .. } = &self.subject;
            let owner = json!({"apiVersion": api_version, "kind": kind, "name": name, "uid": uid, "controller": true, "blockOwnerDeletion": true});
            job.set(&["metadata", "ownerReferences"], json!([owner]));
        }
        job
    }

    fn mark(&self, object: &mut Object, node: &str) {
        object.set(&["metadata", "labels", EACH_NODE], self.run.as_str());
        object.set(&["metadata", "annotations", NODE], node);
    }
}

/// Makes the command run in the node's own namespaces, and returns the pod template that `build` makes of it.
pub fn enter_the_host(command: &Command, build: impl FnOnce(&Command) -> Object) -> Object {
    let mut command = command.clone();
    // The pod has the node's processes already. To enter those, nsenter would fork, and keep SIGTERM from the command.
    let entry = ["nsenter", "-t", "1", "-m", "-u", "-i", "-n", "--"];
    command.words.splice(..0, entry.map(str::to_owned));
    // The image's PATH need not name the node's folders.
    command.plain_variables.push(("PATH".to_owned(), HOST_PATH.to_owned()));
    let mut pod = build(&command);
    pod.remove(&["spec", "shareProcessNamespace"]);
    for namespace in ["hostPID", "hostIPC", "hostNetwork"] {
        pod.set(&["spec", namespace], true);
    }
    pod.0["spec"]["containers"][0]["securityContext"] =
        json!({"privileged": true, "runAsUser": 0, "runAsNonRoot": false});
    pod
}

fn prepared(mut pod: Object) -> Object {
    // A restart by the node would not count as a retry, and would lose the log of the run before.
    pod.set(&["spec", "restartPolicy"], "Never");
    placement::tolerate_as_a_daemon(&mut pod.0["spec"]);
    for list in ["initContainers", "containers"] {
        let containers = pod.0["spec"].get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        containers.filter(|container| container.is_object()).for_each(tell_its_node);
    }
    pod
}

/// The variable comes first, so that the others can refer to it.
fn tell_its_node(container: &mut Value) {
    let own = Field(container).key("env");
    if own.find("name", "NODE_NAME").is_none() {
        let variable = json!({"name": "NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}});
        container["env"] = [variable].into_iter().chain(own.items().map(|own| own.0.clone())).collect();
    }
}

fn shortened(name: &str, longest: usize) -> &str {
    name[..name.floor_char_boundary(longest)].trim_end_matches(['-', '.'])
}
