//! From a command to the Job that runs it once.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::Template;
use super::borrow::DEFAULT_CONTAINER;
use crate::container::{check_label, check_variable, literal, reserve, set_variable};
use crate::fault::Fault;
use crate::gate::{self, StdioMode};
use crate::object::Object;
use crate::secrets;
use crate::size::{Cpu, Memory};

const RUN: &str = "landfall.dev/run";
/// Stands for the Job's own Secret in a pod template, until the Job has a name. No real Secret can be called so.
const OWN_SECRET: &str = "landfall.dev/own";

/// A command, and what it changes in its pod.
#[derive(Clone, Default)]
pub struct Command {
    /// The program and its arguments.
    pub words: Vec<String>,
    /// The image, where it is not the template's.
    pub image: Option<String>,
    /// The user's variables, which travel in a Secret.
    pub variables: Vec<(String, String)>,
    /// Variables that Landfall sets, such as `TERM`. They stand in the Job, and the user's win over them.
    pub plain_variables: Vec<(String, String)>,
    /// The memory.
    pub memory: Option<Memory>,
    /// The CPU.
    pub cpu: Option<Cpu>,
    /// The labels that its node must have.
    pub node_selector: BTreeMap<String, String>,
}

/// What the cluster does to a Job by itself.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lifetime {
    /// It stops the Job after this long.
    pub deadline: Option<Duration>,
    /// It deletes the Job this long after its end.
    pub ttl: Option<Duration>,
}

impl Command {
    /// What is wrong with it, whatever the cluster.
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

    /// The template of the pod that runs it.
    pub fn pod(&self, template: &Template, stdio: StdioMode) -> Object {
        let mut pod = template.pod.clone();
        pod.set(&["metadata", "annotations", DEFAULT_CONTAINER], template.container());
        pod.set(&["spec", "restartPolicy"], "Never");
        // The first process of a namespace ignores each signal that it has no handler for, as no local command does.
        if template.may_have_a_shell() && !pod.at("spec.hostPID").is_true() {
            pod.set(&["spec", "shareProcessNamespace"], true);
        }
        for (key, value) in &self.node_selector {
            pod.set(&["spec", "nodeSelector", key], value.as_str());
        }
        let container = &mut pod.0["spec"]["containers"][0];
        container["command"] = gate::words(stdio).iter().chain(&self.words).map(|word| literal(word)).collect();
        container["args"] = Value::Null;
        if let Some(image) = &self.image {
            (container["image"], container["imagePullPolicy"]) = (image.as_str().into(), Value::Null);
        }
        for (name, value) in &self.plain_variables {
            set_variable(container, name, json!({"value": literal(value)}));
        }
        for (name, _) in &self.variables {
            set_variable(container, name, json!({"valueFrom": {"secretKeyRef": {"name": OWN_SECRET, "key": name}}}));
        }
        reserve(container, self.memory, self.cpu);
        container["stdin"] = (stdio != StdioMode::default()).into();
        // Otherwise input cannot end, and containerd drops the last of one stream of output when the other closes.
        container["stdinOnce"] = (stdio != StdioMode::default() && !stdio.has_terminal).into();
        container["tty"] = stdio.has_terminal.into();
        pod
    }

    /// The Secret with the variables of `job`, if there are any. Once the Job is stored, it owns the Secret.
    pub fn secret(&self, job: &Object) -> Option<Object> {
        let encoded = |(name, value): &(String, String)| (name.clone(), secrets::encode(value.as_bytes()));
        let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": job.name(), "uid": job.uid()});
        (!self.variables.is_empty()).then(|| {
            Object(json!({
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

/// A name for a run that starts with that of its workload, if it has one.
pub fn name(workload: Option<&str>, random: &str) -> String {
    let stem = workload.map(|name| format!("{}-", name[..name.floor_char_boundary(32)].replace('.', "-")));
    format!("{}run-{}", stem.unwrap_or_default(), &random[..random.floor_char_boundary(8)])
}

/// The Job that runs `pod` once.
pub fn job(namespace: &str, name: &str, mut pod: Object, lifetime: Lifetime) -> Object {
    pod.set(&["metadata", "labels", RUN], name);
    let variables = pod.0.pointer_mut("/spec/containers/0/env").and_then(Value::as_array_mut).into_iter().flatten();
    let sources = variables.filter_map(|variable| variable.pointer_mut("/valueFrom/secretKeyRef/name"));
    sources.filter(|source| **source == OWN_SECRET).for_each(|source| *source = name.into());
    let seconds = |duration: Duration| duration.as_millis().div_ceil(1000).min(i32::MAX as u128) as u64;
    Object(json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "namespace": namespace, "labels": {RUN: name}},
        "spec": {
            "backoffLimit": 0,
            "activeDeadlineSeconds": lifetime.deadline.map(seconds),
            "ttlSecondsAfterFinished": lifetime.ttl.map(seconds),
            "template": pod.0,
        },
    }))
}
