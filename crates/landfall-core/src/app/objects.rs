//! Generates an app's Kubernetes objects.

use serde_json::{Value, json};

use super::command_line::command;
use super::pinning::pinned;
use super::{App, Process, WEB, holds_settings, write_settings};
use crate::container::reserve;
use crate::name::short_hash;
use crate::object::Object;
use crate::plan::{STAGE, drop_empty_metadata, restart, unmark};
use crate::secrets;

pub const APP: &str = "landfall.dev/app";
pub(super) const PROCESS: &str = "landfall.dev/process";
pub(super) const RESTART: &str = "landfall.dev/restart-asked-by";
/// A hash of the pod template, which identifies a pod's revision. It covers no config values.
pub(super) const FINGERPRINT: &str = "landfall.dev/template";
pub(super) const RELEASE: &str = "release";
/// Nodes keep routing traffic to a pod for a moment after it starts terminating.
const DRAIN_SECONDS: u32 = 5;

impl App {
    /// The objects have no namespace.
    pub fn objects(&self) -> Vec<Object> {
        let (name, settings) = (&self.name, &self.settings);
        let mut config_map = self.object("v1", "ConfigMap", &format!("{name}-app"), json!({}));
        write_settings(&mut config_map, settings);
        let data: serde_json::Map<String, Value> =
            self.config.iter().map(|(key, value)| (key.clone(), secrets::encode(value.as_bytes()).into())).collect();
        let mut config = self.object("v1", "Secret", &format!("{name}-config"), json!({"type": "Opaque"}));
        config.set(&["metadata", "annotations", STAGE], "-2");
        if !data.is_empty() {
            config.set(&["data"], data);
        }
        let mut objects = vec![config_map, config];
        objects.extend(settings.release.as_deref().map(|command| self.release_job(command)));
        objects.extend(settings.processes.iter().map(|(kind, process)| self.deployment(kind, process)));
        objects
            .extend(self.routes().into_iter().chain(self.claims()).chain(self.autoscalers()).chain(self.cron_jobs()));
        objects
    }

    pub(super) fn object(&self, api_version: &str, kind: &str, name: &str, mut body: Value) -> Object {
        (body["apiVersion"], body["kind"]) = (api_version.into(), kind.into());
        body["metadata"] = json!({"name": name, "labels": {APP: self.name, "app.kubernetes.io/name": self.name}});
        Object::new(body)
    }

    fn deployment(&self, kind: &str, process: &Process) -> Object {
        let mut template = self.template(kind, process);
        if let Some(port) = self.settings.port.filter(|_| kind == WEB) {
            let container = &mut template.json_mut()["spec"]["containers"][0];
            container["env"] = json!([{"name": "PORT", "value": port.to_string()}]);
            container["ports"] = json!([{"name": WEB, "containerPort": port}]);
            container["lifecycle"] = json!({"preStop": {"sleep": {"seconds": DRAIN_SECONDS}}});
            container["readinessProbe"] = match &self.settings.health_path {
                Some(path) => {
                    json!({"httpGet": {"path": path, "port": port}, "periodSeconds": 2, "timeoutSeconds": 2, "failureThreshold": 5})
                }
                None => json!({"tcpSocket": {"port": port}, "periodSeconds": 1, "failureThreshold": 10}),
            };
            template.set(&["spec", "terminationGracePeriodSeconds"], 30 + DRAIN_SECONDS);
        }
        process.disk.iter().for_each(|disk| self.mount(&mut template, (kind, disk)));
        // Another crate in the build may enable serde_json's `preserve_order`.
        template.json_mut().sort_all_objects();
        let fingerprint = short_hash(template.json().to_string(), 12);
        template.set(&["metadata", "annotations", FINGERPRINT], fingerprint);
        // Two versions must not write to one disk at once.
        let strategy = match process.disk {
            Some(_) => json!({"type": "Recreate"}),
            None => json!({"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": "25%"}}),
        };
        let spec = json!({
            "selector": {"matchLabels": {APP: self.name, PROCESS: slug(kind)}},
            "strategy": strategy,
            "template": template.into_json(),
        });
        let mut deployment =
            self.object("apps/v1", "Deployment", &format!("{}-{}", self.name, slug(kind)), json!({"spec": spec}));
        deployment.set(&["metadata", "annotations", PROCESS], kind);
        if let Some(check) = self.settings.check.as_deref().filter(|_| kind == WEB) {
            deployment.set(&["metadata", "annotations", crate::smoke_test::CHECK], check);
        }
        self.count(kind).write(&mut deployment);
        deployment
    }

    fn release_job(&self, command: &str) -> Object {
        let (command, restart) = (Some(command.to_owned()), self.settings.release_run.clone());
        let template = self.job_template(RELEASE, &Process { command, restart, ..Process::default() });
        let spec = json!({"backoffLimit": 0, "template": template.into_json()});
        let mut job = self.object("batch/v1", "Job", &format!("{}-{RELEASE}", self.name), json!({"spec": spec}));
        job.set(&["metadata", "annotations", STAGE], "-1");
        job
    }

    pub(super) fn job_template(&self, kind: &str, process: &Process) -> Object {
        let mut template = self.template(kind, process);
        template.set(&["spec", "restartPolicy"], "Never");
        self.shared_disk().into_iter().for_each(|disk| self.mount(&mut template, disk));
        template
    }

    fn template(&self, kind: &str, process: &Process) -> Object {
        let settings = &self.settings;
        // The last one wins.
        let secrets = settings.env_from.iter().cloned().chain([format!("{}-config", self.name)]);
        let config: Vec<Value> = secrets.map(|name| json!({"secretRef": {"name": name}})).collect();
        let image = pinned(&settings.image, settings.digest.as_deref());
        let mut container = json!({"name": slug(kind), "image": image, "envFrom": config});
        if let Some(line) = &process.command {
            container["command"] = command(line, self.config.keys()).into();
        }
        reserve(&mut container, process.memory, process.cpu);
        let labels = json!({APP: self.name, PROCESS: slug(kind), "app.kubernetes.io/name": self.name, "app.kubernetes.io/component": slug(kind)});
        // A Service named "db" would otherwise set DB_PORT.
        let spec = json!({"containers": [container], "enableServiceLinks": false});
        let mut template = Object::new(json!({"metadata": {"labels": labels}, "spec": spec}));
        if let Some(operation) = &process.restart {
            template.set(&["metadata", "annotations", RESTART], operation.as_str());
        }
        settings.service_account.iter().for_each(|name| template.set(&["spec", "serviceAccountName"], name.as_str()));
        for (key, value) in &settings.placement {
            template.set(&["spec", "nodeSelector", key], value.as_str());
        }
        if let Some(name) = &settings.pull_secret {
            template.set(&["spec", "imagePullSecrets"], json!([{"name": name}]));
        }
        template
    }
}

/// A process type's name, in a form that is valid in object names.
pub(super) fn slug(kind: &str) -> String {
    kind.to_lowercase().replace('_', "-")
}

pub fn selector(app: &str) -> String {
    format!("{APP}={app}")
}

pub fn selector_of_type(app: &str, kind: &str) -> String {
    format!("{APP}={app},{PROCESS}={}", slug(kind))
}

pub fn is_process(object: &Object) -> bool {
    object.group_kind() == ("apps", "Deployment") && process_type(object).is_some()
}

pub fn is_web(object: &Object) -> bool {
    process_type(object) == Some(WEB)
}

pub fn process_type(deployment: &Object) -> Option<&str> {
    deployment.annotation(PROCESS)
}

/// Whether the pod was created from this Deployment's current template.
pub fn has_same_template(deployment: &Object, pod: &Object) -> bool {
    let wanted = deployment.at("spec.template.metadata.annotations");
    [FINGERPRINT, restart::TOKEN].into_iter().all(|key| wanted.key(key) == pod.at("metadata.annotations").key(key))
}

/// An app's objects as plain manifests, without Landfall's metadata or a namespace.
pub fn exported(app: &App) -> Vec<Object> {
    let mut objects = app.objects();
    objects.retain(|object| !holds_settings(object));
    for object in &mut objects {
        unmark(object);
        let process = process_type(object).and_then(|kind| app.settings.processes.get(kind));
        if process.is_some_and(|process| process.autoscaling.is_some()) && !app.is_stopped() {
            object.remove(&["spec", "replicas"]);
        }
        object.remove(&["metadata", "annotations", PROCESS]);
        for key in [FINGERPRINT, RESTART] {
            object.remove(&["spec", "template", "metadata", "annotations", key]);
        }
        drop_empty_metadata(object);
    }
    objects
}
