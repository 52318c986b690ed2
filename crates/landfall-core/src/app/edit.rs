//! Edits to an app: deploy, scale, limits, config, placement, restart, stop and start.

use std::collections::BTreeMap;

use super::{App, Deploy, ImageInfo, Process, Scale, Schedule};
use crate::container::{check_label, check_variable};
use crate::fault::{Fault, Faults, InvalidValue};
use crate::size::{Cpu, Memory};
use crate::wording::{closest, listed};

const MAX_REPLICAS: u32 = 10_000;

#[derive(Clone)]
pub enum Edit {
    Deploy(Box<Deploy>),
    Scale(Vec<(String, Scale)>),
    Limits(Vec<(String, Limit)>),
    /// A variable without a value is removed.
    Config(Vec<(String, Option<String>)>),
    /// Edits the node selector. A label without a value is removed.
    Placement(Vec<(String, Option<String>)>),
    /// Sets or removes a scheduled command.
    Schedule(String, Option<Schedule>),
    /// Restarts these process types, or all of them if the list is empty.
    Restart(Vec<String>),
    /// Scales to zero, and remembers the counts for `Start`.
    Stop,
    Start,
}

/// A resource limit for a process type. `None` removes the limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// Memory per process.
    Memory(Option<Memory>),
    /// CPU per process.
    Cpu(Option<Cpu>),
}

#[derive(Debug, Default)]
pub struct Changed {
    /// Shown in the history, so it must not contain config values.
    pub summary: String,
    pub notes: Vec<String>,
}

impl Edit {
    /// Whether it sets replica counts, which then override an autoscaler's.
    pub fn sets_counts(&self) -> bool {
        matches!(self, Self::Scale(_) | Self::Stop | Self::Start)
    }

    /// Validation that needs no existing app.
    pub fn faults(&self) -> Vec<Fault> {
        let check = |pairs: &[(String, Option<String>)], check: fn(&str, &str) -> Result<(), _>| {
            let errors = pairs.iter().filter_map(|(key, value)| check(key, value.as_deref().unwrap_or_default()).err());
            errors.map(|error: InvalidValue| Fault::new(error.to_string())).collect()
        };
        match self {
            Self::Deploy(deploy) => deploy.faults(),
            Self::Config(variables) => check(variables, check_variable),
            Self::Placement(labels) => check(labels, check_label),
            Self::Scale(counts) => {
                let fault = |(kind, scale): &(String, Scale)| match *scale {
                    Scale::Count(count) | Scale::Fixed(count) | Scale::Between(_, count, _) if count > MAX_REPLICAS => {
                        Some(Fault::new(format!("{kind}={count}: a count is from 0 to {MAX_REPLICAS}")))
                    }
                    Scale::Between(min, max, _) if min == 0 || min > max => {
                        Some(Fault::new(format!("{kind}={min}..{max}: a range goes up from 1 or more, like 2..10")))
                    }
                    Scale::Between(_, _, Some(0 | 101..)) => Some(Fault::new("a CPU target is from 1 to 100 percent")),
                    _ => None,
                };
                counts.iter().filter_map(fault).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl App {
    /// `image` is the registry's metadata for a deploy's image.
    pub fn change(&mut self, edit: &Edit, image: Option<&ImageInfo>, operation: &str) -> Result<Changed, Faults> {
        let changed = self.edit(edit, image, operation)?;
        let faults = self.autoscaling_faults().chain(self.schedule_faults()).chain(self.routing_faults());
        // Someone else's scaling must not keep the app from being stopped or configured.
        let disks = self.disk_faults().filter(|_| matches!(edit, Edit::Deploy(_) | Edit::Scale(_)));
        Faults::check(faults.chain(disks).collect())?;
        Ok(changed)
    }

    fn edit(&mut self, edit: &Edit, image: Option<&ImageInfo>, operation: &str) -> Result<Changed, Faults> {
        let (mut notes, mut parts) = (Vec::new(), Vec::new());
        let verb = match edit {
            Edit::Deploy(deploy) => {
                let (before, changed) = (self.clone(), self.deploy(deploy, image)?);
                if !self.has_same_release(&before) {
                    self.settings.release_run = self.settings.release.as_ref().map(|_| operation.to_owned());
                }
                return Ok(changed);
            }
            Edit::Scale(counts) => {
                for (kind, scale) in counts {
                    parts.push(self.scale(kind, *scale)?);
                }
                "scale"
            }
            Edit::Limits(limits) => {
                for (kind, limit) in limits {
                    parts.push(format!("{kind} {}", self.process(kind)?.set_limit(*limit)));
                }
                "limits"
            }
            Edit::Config(variables) => {
                let names =
                    |is_set| variables.iter().filter(move |(_, value)| value.is_some() == is_set).map(|(name, _)| name);
                let absent = names(false).filter(|name| !self.config.contains_key(*name));
                notes.extend(absent.map(|name| format!("{name} is not set")));
                for (verb, names) in [("set", listed(names(true))), ("unset", listed(names(false)))] {
                    parts.extend((!names.is_empty()).then(|| format!("{verb} {names}")));
                }
                merge(&mut self.config, variables);
                notes.extend(names(true).any(|name| name == "PORT").then(|| self.port_note()).flatten());
                "config"
            }
            Edit::Placement(labels) => {
                merge(&mut self.settings.placement, labels);
                parts.extend(self.settings.placement.iter().map(|(key, value)| format!("{key}={value}")));
                parts.extend(parts.is_empty().then(|| "any node".to_owned()));
                "placement"
            }
            Edit::Schedule(name, Some(schedule)) => {
                self.settings.schedules.insert(name.clone(), schedule.clone());
                parts.push(format!("{name} at {} {}", schedule.cron, schedule.time_zone));
                "schedule"
            }
            Edit::Schedule(name, None) => {
                if self.settings.schedules.remove(name).is_none() {
                    let fault = Fault::new(format!("the app {:?} has no scheduled command {name:?}", self.name));
                    return Err(fault.with_hint(format!("landfall app schedule {} lists them", self.name)).into());
                }
                parts.push(format!("remove {name}"));
                "schedule"
            }
            Edit::Restart(kinds) => {
                parts.clone_from(kinds);
                for kind in
                    if kinds.is_empty() { self.settings.processes.keys().cloned().collect() } else { kinds.clone() }
                {
                    self.process(&kind)?.restart = Some(operation.to_owned());
                }
                "restart"
            }
            Edit::Stop => {
                self.counts.values_mut().for_each(|count| *count = count.stopped());
                "stop"
            }
            Edit::Start => {
                self.counts.values_mut().for_each(|count| *count = count.started());
                "start"
            }
        };
        let summary = if parts.is_empty() { verb.to_owned() } else { format!("{verb}: {}", listed(parts)) };
        Ok(Changed { summary, notes })
    }

    /// Whether the release command would run with the same image, command line, config and disk in both.
    pub fn has_same_release(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|app| {
            let (settings, disk) = (&app.settings, app.shared_disk().map(|(kind, disk)| (kind, &disk.path)));
            (&settings.image, &settings.digest, &settings.release, &settings.env_from, &app.config, disk)
        });
        own == others
    }

    /// A warning if the config's `PORT` differs from the port that `web` gets.
    pub(super) fn port_note(&self) -> Option<String> {
        let port =
            self.settings.port.filter(|port| self.config.get("PORT").is_some_and(|set| *set != port.to_string()))?;
        Some(format!("web gets PORT={port} whatever the config says; app deploy --port changes that"))
    }

    pub(super) fn process(&mut self, kind: &str) -> Result<&mut Process, Fault> {
        let kinds = self.settings.processes.keys().map(String::as_str);
        let suggestion =
            closest(kind, kinds.clone()).map(|suggestion| format!("did you mean {suggestion}? ")).unwrap_or_default();
        let fault = Fault::new(format!("the app {:?} has no process type {kind:?}", self.name))
            .with_hint(format!("{suggestion}its types are {}", listed(kinds)));
        self.settings.processes.get_mut(kind).ok_or(fault)
    }
}

impl Process {
    /// Returns a description for the summary.
    fn set_limit(&mut self, limit: Limit) -> String {
        let (resource, amount) = match limit {
            Limit::Memory(memory) => {
                self.memory = memory;
                ("memory", memory.map(|memory| memory.to_string()))
            }
            Limit::Cpu(cpu) => {
                self.cpu = cpu;
                ("cpu", cpu.map(|cpu| cpu.to_string()))
            }
        };
        format!("{resource}={}", amount.as_deref().unwrap_or("none"))
    }
}

fn merge(map: &mut BTreeMap<String, String>, updates: &[(String, Option<String>)]) {
    for (key, value) in updates {
        match value {
            Some(value) => map.insert(key.clone(), value.clone()),
            None => map.remove(key),
        };
    }
}
