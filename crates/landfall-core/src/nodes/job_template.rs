//! Builds each node's Job from a pod template.

use std::time::Duration;

use serde_json::{Value, json};

use super::{RunPolicy, ledger, placement};
use crate::field::Field;
use crate::job::{EACH_NODE, NODE};
use crate::object::{Object, ObjectRef};
use crate::run::{self, Command, Lifetime};
use crate::track::{ObjectFilter, PATIENCE};

const HOST_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// What all Jobs of a run share. It does not change during the run.
#[derive(Clone, Debug)]
pub struct JobTemplate {
    pub(super) subject: ObjectRef,
    run: String,
    pod: Object,
    /// The UID of the DaemonJob.
    pub owner: Option<String>,
    /// Nodes that join later get a Job too.
    pub(super) covers_new_nodes: bool,
    /// If not empty, only these nodes are targeted.
    pub named: Vec<String>,
    /// In the format of the `landfall.dev/patience` annotation.
    pub patience: Option<String>,
    /// The Jobs' `ttlSecondsAfterFinished`.
    pub ttl: Option<Duration>,
    /// Create the Jobs with strict field validation.
    pub is_strict: bool,
}

impl JobTemplate {
    /// `run` is the run's ID, and `pod` a pod template. The Jobs are named after `subject`.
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

    fn name_prefix(&self) -> &str {
        truncate_name(&self.subject.name, 20)
    }

    /// The object that the run's causes refer to: the DaemonJob, if there is one.
    pub fn subject(&self) -> &ObjectRef {
        &self.subject
    }

    pub fn filter(&self) -> ObjectFilter {
        ObjectFilter::of_node_run(&self.run, self.name_prefix(), &self.subject.name)
    }

    pub(super) fn exclusion_reason(&self, node: &Object) -> Option<String> {
        if !self.named.is_empty() && !self.named.iter().any(|name| name == node.name()) {
            return Some("it is not one of the nodes that were named".to_owned());
        }
        placement::exclusion_reason(self.pod.at("spec"), node)
    }

    /// The node's key in the ledger. With `covers_new_nodes` it includes the UID, so a node that reuses a name is new.
    pub(super) fn key(&self, name: &str, uid: &str) -> u64 {
        if self.covers_new_nodes { ledger::key(&[name, uid]) } else { ledger::key(&[name]) }
    }

    /// The name is deterministic, so that a controller restart cannot create a second Job. It leaves room for a pod's
    /// suffix.
    pub(super) fn job_name(&self, node: &str, key: u64, is_second: bool) -> ObjectRef {
        let hash = ledger::key(&[&self.run, &format!("{key:016x}"), if is_second { "second" } else { "" }]) >> 16;
        let host = truncate_name(node.split('.').next().unwrap_or_default(), 22);
        let name = format!("{}-{host}-{hash:012x}", self.name_prefix());
        ObjectRef::new("batch/v1", "Job", self.subject.namespace.as_deref(), &name)
    }

    /// `is_limited` means that other nodes are waiting for a parallelism slot.
    pub(super) fn job(
        &self,
        name: &str,
        node: &str,
        pod: Option<&Object>,
        policy: &RunPolicy,
        is_limited: bool,
    ) -> Object {
        let mut pod = pod.map_or_else(|| self.pod.clone(), |pod| prepared(pod.clone()));
        placement::pin(&mut pod.json_mut()["spec"], node);
        self.mark(&mut pod, node);
        let lifetime = Lifetime { deadline: policy.deadline, ttl: self.ttl };
        let mut job = run::job(self.subject.namespace.as_deref().unwrap_or_default(), name, pod, lifetime);
        self.mark(&mut job, node);
        job.set(&["spec", "backoffLimit"], policy.retries.min(i32::MAX as u32));
        if policy.retries > 0 {
            // Otherwise a retry could start while the previous pod is still terminating.
            job.set(&["spec", "podReplacementPolicy"], "Failed");
        }
        // A rejected pod must neither hold a slot nor free it and be admitted later. So it only gets the few seconds
        // that a ResourceQuota needs to notice that the previous pod has ended.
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

/// Wraps the command in `nsenter`, and makes the pod template from `build` privileged, in the host's namespaces.
pub fn in_host_namespaces(command: &Command, build: impl FnOnce(&Command) -> Object) -> Object {
    let mut command = command.clone();
    // `hostPID` covers the PID namespace. To enter that, nsenter would fork, and SIGTERM would miss the command.
    let nsenter_args = ["nsenter", "-t", "1", "-m", "-u", "-i", "-n", "--"];
    command.words.splice(..0, nsenter_args.map(str::to_owned));
    // The image's PATH may not include the host's directories.
    command.plain_variables.push(("PATH".to_owned(), HOST_PATH.to_owned()));
    let mut pod = build(&command);
    pod.remove(&["spec", "shareProcessNamespace"]);
    for namespace in ["hostPID", "hostIPC", "hostNetwork"] {
        pod.set(&["spec", namespace], true);
    }
    pod.json_mut()["spec"]["containers"][0]["securityContext"] =
        json!({"privileged": true, "runAsUser": 0, "runAsNonRoot": false});
    pod
}

fn prepared(mut pod: Object) -> Object {
    // A restart by the kubelet would not count as a retry, and would lose the previous attempt's log.
    pod.set(&["spec", "restartPolicy"], "Never");
    placement::add_daemon_set_tolerations(&mut pod.json_mut()["spec"]);
    for list in ["/spec/initContainers", "/spec/containers"] {
        pod.items_mut(list).filter(|container| container.is_object()).for_each(add_node_name_variable);
    }
    pod
}

/// `NODE_NAME` comes first, so that other variables can refer to it.
fn add_node_name_variable(container: &mut Value) {
    let own = Field(container).key("env");
    if own.find("name", "NODE_NAME").is_none() {
        let variable = json!({"name": "NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}});
        container["env"] = [variable].into_iter().chain(own.items().map(|own| own.0.clone())).collect();
    }
}

fn truncate_name(name: &str, max_len: usize) -> &str {
    name[..name.floor_char_boundary(max_len)].trim_end_matches(['-', '.'])
}
