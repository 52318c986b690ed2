//! Scheduled commands, each of which is a CronJob.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::objects::{PROCESS, RELEASE, slug};
use super::{APP, App, Process};
use crate::fault::Fault;
use crate::name::dns_label;
use crate::object::Object;
use crate::plan::STAGE;

/// The controller adds 11 characters to name a Job.
const MAX_NAME_LEN: usize = 52;
/// Runs never overlap, so one that hangs would otherwise block all later ones.
const DEADLINE_SECONDS: u32 = 86_400;

/// A command that runs on a schedule, with the app's image and config.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Schedule {
    /// When it runs, in cron's format.
    pub cron: String,
    /// The time zone of that, like `Europe/Berlin`.
    pub time_zone: String,
    /// A command line, as in a Procfile.
    pub command: String,
}

impl Schedule {
    /// A command line, and when it runs.
    pub fn new(cron: impl Into<String>, time_zone: impl Into<String>, command: impl Into<String>) -> Self {
        Self { cron: cron.into(), time_zone: time_zone.into(), command: command.into() }
    }
}

impl App {
    pub(super) fn cron_jobs(&self) -> impl Iterator<Item = Object> {
        self.settings.schedules.iter().map(|(name, schedule)| {
            let process = Process { command: Some(schedule.command.clone()), ..Process::default() };
            let job = json!({"backoffLimit": 0, "activeDeadlineSeconds": DEADLINE_SECONDS, "template": self.job_template(name, &process).into_json()});
            let spec = json!({
                "schedule": schedule.cron,
                "timeZone": schedule.time_zone,
                "suspend": self.is_stopped(),
                "concurrencyPolicy": "Forbid",
                "jobTemplate": {"metadata": {"labels": {APP: self.name, PROCESS: name}}, "spec": job},
            });
            let mut cron_job = self.object("batch/v1", "CronJob", &format!("{}-{name}", self.name), json!({"spec": spec}));
            // No run may get a version that has not landed.
            cron_job.set(&["metadata", "annotations", STAGE], "1");
            cron_job
        })
    }

    pub(super) fn schedule_faults(&self) -> impl Iterator<Item = Fault> {
        self.settings.schedules.iter().filter_map(|(name, schedule)| {
            let room = MAX_NAME_LEN.saturating_sub(self.name.len() + 1);
            if let Err(error) = dns_label("scheduled command", name, room) {
                Some(Fault::new(error.to_string()))
            } else if name == RELEASE || self.settings.processes.keys().any(|kind| slug(kind) == *name) {
                let fault = Fault::new(format!("{name:?} cannot name both a scheduled command and a process type"));
                Some(fault.with_hint("rename one"))
            } else if schedule.command.trim().is_empty() {
                Some(Fault::new(format!("the scheduled command {name:?} is empty")))
            } else {
                None
            }
        })
    }
}

/// The latest run of the scheduled command `name`, among an app's Jobs.
pub fn latest_run<'a>(name: &str, jobs: &'a [Object]) -> Option<&'a Object> {
    jobs.iter().filter(|job| job.label(PROCESS) == Some(name)).max_by_key(|job| (job.created(), job.name()))
}
