//! An app and its processes, as the public API reports them.

use std::collections::BTreeMap;
use std::fmt;
use std::time::SystemTime;

use serde::Serialize;

use super::{App, Autoscaling, Disk, Schedule, Tls, exported};
use crate::object::Object;
use crate::rendered::{Rendered, rendered};
use crate::status::{Cause, CauseCode, State};
use crate::track::Report;

/// An app at its latest revision, with its current replica counts. Its JSON and `Debug` output omit the config.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AppView {
    /// The app's name, which is also its release's.
    pub name: String,
    /// The image, as given to the last deploy.
    pub image: String,
    /// The port that `web` listens on.
    pub port: Option<u16>,
    /// The first of its hosts.
    pub host: Option<String>,
    /// The host names that its Ingress serves.
    pub hosts: Vec<String>,
    /// Its URL at each host or, without one, inside the cluster.
    pub urls: Vec<String>,
    /// Where its certificate comes from.
    pub tls: Option<Tls>,
    /// Its Ingress's class.
    pub ingress_class: Option<String>,
    /// The Gateway that its route is attached to.
    pub gateway: Option<String>,
    /// The ServiceAccount of its pods.
    pub service_account: Option<String>,
    /// The other Secrets whose keys are its variables.
    pub env_from: Vec<String>,
    /// The command that runs before a rollout.
    pub release_command: Option<String>,
    /// The command that tests a new `web` pod.
    pub check: Option<String>,
    /// Its scheduled commands, by name.
    pub schedules: BTreeMap<String, Schedule>,
    /// The node selector of its pods.
    pub placement: BTreeMap<String, String>,
    /// Its process types.
    pub types: Vec<ProcessType>,
    #[serde(skip)]
    app: App,
}

/// One of an app's process types.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProcessType {
    /// The type's name, such as `web`.
    #[serde(rename = "type")]
    pub name: String,
    /// Its command line in the Procfile. `None` runs the image's own command.
    pub command: Option<String>,
    /// The desired replica count.
    pub count: u32,
    /// If the app is stopped, the count that starting it restores.
    pub stopped_count: Option<u32>,
    /// Memory per process, as a Kubernetes quantity.
    pub memory: Option<String>,
    /// CPU per process, as a Kubernetes quantity.
    pub cpu: Option<String>,
    /// Its disk.
    pub disk: Option<Disk>,
    /// The range of its replicas, if it is autoscaled.
    pub autoscaling: Option<Autoscaling>,
}

/// One of an app's pods, a scheduled command's latest run, or a placeholder for a process type that can have no pod.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Process {
    /// Its process type.
    #[serde(rename = "type")]
    pub kind: String,
    /// The pod's name. `None` for a placeholder.
    pub pod: Option<String>,
    /// Its state.
    pub state: State,
    /// The latest revision with this pod's template, if it is still in the history.
    pub revision: Option<u32>,
    /// Its node.
    pub node: Option<String>,
    /// How often its container has been restarted.
    pub restarts: u32,
    /// When its pod was created.
    #[serde(serialize_with = "crate::serialized::optional_time")]
    pub created: Option<SystemTime>,
    /// For a scheduled command, when it runs. Its state is `missing` before its first run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule: Option<Schedule>,
    /// What is wrong with it.
    pub causes: Vec<Cause>,
}

impl AppView {
    /// The app's environment variables.
    pub fn config(&self) -> &BTreeMap<String, String> {
        &self.app.config
    }

    /// Manifests that create the same app with any tool, in any namespace. They include its Secret.
    pub fn manifests(&self) -> Vec<Rendered> {
        exported(&self.app).into_iter().map(rendered).collect()
    }
}

impl fmt::Debug for AppView {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("AppView").field("name", &self.name).field("image", &self.image).finish_non_exhaustive()
    }
}

pub fn of_app(app: App, urls: Vec<String>) -> AppView {
    let describe = |(name, process): (&String, &super::Process)| {
        let count = app.count(name);
        ProcessType {
            name: name.clone(),
            command: process.command.clone(),
            count: count.running(),
            stopped_count: count.if_stopped(),
            memory: process.memory.map(|memory| memory.to_string()),
            cpu: process.cpu.map(|cpu| cpu.to_string()),
            disk: process.disk.clone(),
            autoscaling: process.autoscaling,
        }
    };
    let types = app.settings.processes.iter().map(describe).collect();
    let settings = app.settings.clone();
    AppView {
        name: app.name.clone(),
        image: settings.image,
        port: settings.port,
        host: settings.hosts.first().cloned(),
        hosts: settings.hosts,
        urls,
        tls: settings.tls,
        ingress_class: settings.ingress_class,
        gateway: settings.gateway,
        service_account: settings.service_account,
        env_from: settings.env_from,
        release_command: settings.release,
        check: settings.check,
        schedules: settings.schedules,
        placement: settings.placement,
        types,
        app,
    }
}

/// `run` is its latest Job.
pub fn of_schedule(name: &str, schedule: &Schedule, run: Option<(&Object, &Report)>) -> Process {
    Process {
        schedule: Some(schedule.clone()),
        created: run.and_then(|(job, _)| job.created()).map(SystemTime::from),
        causes: run.map(|(_, report)| report.causes.clone()).unwrap_or_default(),
        ..of_process(name, None, run.map(|(_, report)| report), None)
    }
}

pub fn of_process(kind: &str, pod: Option<&Object>, report: Option<&Report>, revision: Option<u32>) -> Process {
    let causes = report.iter().flat_map(|report| &report.causes).filter(|cause| cause.code != CauseCode::Deleted);
    let statuses = pod.iter().flat_map(|pod| pod.at("status.containerStatuses").items());
    Process {
        kind: kind.to_owned(),
        pod: pod.map(|pod| pod.name().to_owned()),
        state: report.map_or(State::Missing, |report| report.state),
        revision,
        schedule: None,
        node: pod.and_then(|pod| pod.at("spec.nodeName").nonempty()).map(str::to_owned),
        restarts: statuses.map(|status| status.key("restartCount").count()).sum(),
        created: pod.and_then(Object::created).map(SystemTime::from),
        causes: causes.filter(|cause| pod.is_some() || cause.pod.is_none()).cloned().collect(),
    }
}
