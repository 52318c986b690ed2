//! Builds the Job that runs a command once.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::Template;
use super::template::DEFAULT_CONTAINER;
use crate::container::{check_label, check_variable, literal, reserve, set_variable};
use crate::fault::Fault;
use crate::gate::{self, StdioMode};
use crate::object::Object;
use crate::secrets;
use crate::size::{Cpu, Memory};

const RUN: &str = "landfall.dev/run";
/// A placeholder for the name of the Job's Secret, until the Job is named. It is not a valid Secret name.
const SECRET_PLACEHOLDER: &str = "landfall.dev/own";

/// A command, and its overrides of the pod template.
#[derive(Clone, Default)]
pub struct Command {
    /// The program and its arguments.
    pub words: Vec<String>,
    pub image: Option<String>,
    /// The user's variables, which are passed in a Secret.
    pub variables: Vec<(String, String)>,
    /// Variables that Landfall sets inline in the Job, such as `TERM`. The user's override them.
    pub plain_variables: Vec<(String, String)>,
    pub memory: Option<Memory>,
    pub cpu: Option<Cpu>,
    pub node_selector: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Lifetime {
    /// `activeDeadlineSeconds`.
    pub deadline: Option<Duration>,
    /// `ttlSecondsAfterFinished`.
    pub ttl: Option<Duration>,
}

impl Command {
    /// Validation that needs no cluster.
    pub fn faults(&self) -> Vec<Fault> {
        let variables = self.variables.iter().filter_map(|(name, value)| check_variable(name, value).err());
        let labels = self.node_selector.iter().filter_map(|(key, value)| check_label(key, value).err());
        let mut faults: Vec<Fault> = variables.chain(labels).map(|error| Fault::new(error.to_string())).collect();
        if self.words.first().is_none_or(String::is_empty) {
            faults.push(Fault::new("there is no command").with_hint("put it after --"));
        }
        if self.words.iter().any(|word| word.contains('\0')) {
            faults.push(Fault::new("an argument holds a NUL byte, which no program can be given"));
        }
        faults
    }

    pub fn pod(&self, template: &Template, stdio: StdioMode) -> Object {
        let mut pod = template.pod.clone();
        pod.set(&["metadata", "annotations", DEFAULT_CONTAINER], template.container());
        pod.set(&["spec", "restartPolicy"], "Never");
        // PID 1 ignores signals that it has no handler for, unlike a local command. This keeps it from being PID 1.
        if template.may_have_a_shell() && !pod.at("spec.hostPID").is_true() {
            pod.set(&["spec", "shareProcessNamespace"], true);
        }
        for (key, value) in &self.node_selector {
            pod.set(&["spec", "nodeSelector", key], value.as_str());
        }
        let container = &mut pod.json_mut()["spec"]["containers"][0];
        container["command"] = gate::words(stdio).iter().chain(&self.words).map(|word| literal(word)).collect();
        container["args"] = Value::Null;
        if let Some(image) = &self.image {
            (container["image"], container["imagePullPolicy"]) = (image.as_str().into(), Value::Null);
        }
        for (name, value) in &self.plain_variables {
            set_variable(container, name, json!({"value": literal(value)}));
        }
        for (name, _) in &self.variables {
            let source = json!({"valueFrom": {"secretKeyRef": {"name": SECRET_PLACEHOLDER, "key": name}}});
            set_variable(container, name, source);
        }
        reserve(container, self.memory, self.cpu);
        container["stdin"] = (stdio != StdioMode::default()).into();
        // Otherwise stdin never reaches EOF, and containerd drops the end of one output stream when the other closes.
        container["stdinOnce"] = (stdio != StdioMode::default() && !stdio.has_terminal).into();
        container["tty"] = stdio.has_terminal.into();
        pod
    }

    /// The Secret with the user's variables, if there are any. It is owned by `job` once that has a UID.
    pub fn secret(&self, job: &Object) -> Option<Object> {
        let encoded = |(name, value): &(String, String)| (name.clone(), secrets::encode(value.as_bytes()));
        let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": job.name(), "uid": job.uid()});
        (!self.variables.is_empty()).then(|| {
            Object::new(json!({
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {
                    "name": job.name(),
                    "namespace": job.namespace(),
                    "labels": job.at("metadata.labels").0,
                    "ownerReferences": Vec::from_iter((!job.uid().is_empty()).then_some(owner)),
                },
                "immutable": true,
                "data": self.variables.iter().map(encoded).collect::<Value>(),
            }))
        })
    }
}

/// A run's name, prefixed with the workload's name if there is one.
pub fn name(workload: Option<&str>, random: &str) -> String {
    let prefix = workload.map(|name| format!("{}-", name[..name.floor_char_boundary(32)].replace('.', "-")));
    format!("{}run-{}", prefix.unwrap_or_default(), &random[..random.floor_char_boundary(8)])
}

pub fn job(namespace: &str, name: &str, mut pod: Object, lifetime: Lifetime) -> Object {
    pod.set(&["metadata", "labels", RUN], name);
    let variables = pod.items_mut("/spec/containers/0/env");
    let sources = variables.filter_map(|variable| variable.pointer_mut("/valueFrom/secretKeyRef/name"));
    sources.filter(|source| **source == SECRET_PLACEHOLDER).for_each(|source| *source = name.into());
    let seconds = |duration: Duration| duration.as_millis().div_ceil(1000).min(i32::MAX as u128) as u64;
    Object::new(json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "namespace": namespace, "labels": {RUN: name}},
        "spec": {
            "backoffLimit": 0,
            "activeDeadlineSeconds": lifetime.deadline.map(seconds),
            "ttlSecondsAfterFinished": lifetime.ttl.map(seconds),
            "template": pod.into_json(),
        },
    }))
}
