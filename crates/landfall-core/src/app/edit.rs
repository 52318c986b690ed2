//! What can be done to an app.

use super::{App, Count, Deploy, ImageFacts, Process};
use crate::container::{check_label, check_variable};
use crate::fault::{Fault, Faults};
use crate::size::{Cpu, Memory};
use crate::wording::{closest, listed};

const MOST_PROCESSES: u32 = 10_000;

/// A change to an app.
#[derive(Clone)]
pub enum Edit {
    /// Makes the app, or gives it another image.
    Deploy(Box<Deploy>),
    /// Sets the counts of these process types.
    Scale(Vec<(String, u32)>),
    /// Sets limits of these process types.
    Limits(Vec<(String, Limit)>),
    /// Sets these variables, and removes those without a value.
    Config(Vec<(String, Option<String>)>),
    /// Sets the labels that its nodes must have, and removes those without a value.
    Placement(Vec<(String, Option<String>)>),
    /// Replaces the processes of these types; of all, if none is named.
    Restart(Vec<String>),
    /// Sets every count to zero, and remembers what it was.
    Stop,
    /// Restores the counts.
    Start,
}

/// A limit of a process type, or its removal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// The memory of each process.
    Memory(Option<Memory>),
    /// The CPU of each process.
    Cpu(Option<Cpu>),
}

/// What there is to say of a change.
#[derive(Debug, Default)]
pub struct Changed {
    /// A few words for the history, which hold no value of the config.
    pub summary: String,
    /// What the user should know.
    pub notes: Vec<String>,
}

impl Edit {
    /// Whether it is about counts, which then hold even where an autoscaler has set others.
    pub fn sets_counts(&self) -> bool {
        matches!(self, Self::Scale(_) | Self::Stop | Self::Start)
    }

    /// What is wrong with it, whatever the app.
    pub fn faults(&self) -> Vec<Fault> {
        let check = |pairs: &[(String, Option<String>)], check: fn(&str, &str) -> Result<(), _>| {
            let errors = pairs.iter().filter_map(|(key, value)| check(key, value.as_deref().unwrap_or_default()).err());
            errors.map(|error: crate::fault::InvalidValue| Fault::new(error.to_string())).collect()
        };
        match self {
            Self::Deploy(deploy) => deploy.faults(),
            Self::Config(variables) => check(variables, check_variable),
            Self::Placement(labels) => check(labels, check_label),
            Self::Scale(counts) => {
                let large = counts.iter().filter(|(_, count)| *count > MOST_PROCESSES);
                large
                    .map(|(kind, count)| Fault::new(format!("{kind}={count}: a count is from 0 to {MOST_PROCESSES}")))
                    .collect()
            }
            _ => Vec::new(),
        }
    }
}

impl App {
    /// Makes the change. `image` is what the registry says of a deploy's image.
    pub fn change(&mut self, change: &Edit, image: Option<&ImageFacts>, operation: &str) -> Result<Changed, Faults> {
        let (mut notes, mut parts) = (Vec::new(), Vec::new());
        let verb = match change {
            Edit::Deploy(deploy) => {
                let (before, changed) = (self.clone(), self.deploy(deploy, image)?);
                if !self.has_same_release(&before) {
                    self.settings.release_run = self.settings.release.as_ref().map(|_| operation.to_owned());
                }
                return Ok(changed);
            }
            Edit::Scale(counts) => {
                for (kind, count) in counts {
                    self.process(kind)?;
                    self.counts.insert(kind.clone(), Count::Wanted(*count));
                    parts.push(format!("{kind}={count}"));
                }
                "scale"
            }
            Edit::Limits(limits) => {
                for (kind, limit) in limits {
                    parts.push(format!("{kind} {}", self.process(kind)?.limit(*limit)));
                }
                "limits"
            }
            Edit::Config(variables) => {
                let names =
                    |is_set| variables.iter().filter(move |(_, value)| value.is_some() == is_set).map(|(name, _)| name);
                notes.extend(
                    names(false)
                        .filter(|name| !self.config.contains_key(*name))
                        .map(|name| format!("{name} is not set")),
                );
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

    /// Whether the release command has the same work to do for both: the same image, line and config.
    pub fn has_same_release(&self, other: &Self) -> bool {
        let (own, others) = (&self.settings, &other.settings);
        (&own.image, &own.digest, &own.release, &self.config)
            == (&others.image, &others.digest, &others.release, &other.config)
    }

    /// What to say if the config names another port than `web` is given.
    pub(super) fn port_note(&self) -> Option<String> {
        let port =
            self.settings.port.filter(|port| self.config.get("PORT").is_some_and(|set| *set != port.to_string()))?;
        Some(format!("web gets PORT={port} whatever the config says; app deploy --port changes that"))
    }

    fn process(&mut self, kind: &str) -> Result<&mut Process, Fault> {
        let kinds = self.settings.processes.keys().map(String::as_str);
        let meant = closest(kind, kinds.clone()).map(|meant| format!("did you mean {meant}? ")).unwrap_or_default();
        let fault = Fault::new(format!("the app {:?} has no process type {kind:?}", self.name))
            .with_hint(format!("{meant}its types are {}", listed(kinds)));
        self.settings.processes.get_mut(kind).ok_or(fault)
    }
}

impl Process {
    /// Sets a limit, and says which.
    fn limit(&mut self, limit: Limit) -> String {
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

fn merge(map: &mut std::collections::BTreeMap<String, String>, updates: &[(String, Option<String>)]) {
    for (key, value) in updates {
        match value {
            Some(value) => map.insert(key.clone(), value.clone()),
            None => map.remove(key),
        };
    }
}
