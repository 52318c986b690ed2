//! An app's settings, as they are now.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use landfall_core::app::{self, App, Count};
use serde::Serialize;

use crate::session::Session;
use crate::{Event, Rendered, Verdict};

pub(super) const TIMEOUT: Duration = Duration::from_secs(30);

/// An app, as of its latest revision and with its present counts. Neither its JSON nor its `Debug` has the config.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AppView {
    /// Its name.
    pub name: String,
    /// Its image.
    pub image: String,
    /// The port that `web` listens on.
    pub port: Option<u16>,
    /// The first of its hosts.
    pub host: Option<String>,
    /// The names under which it is served.
    pub hosts: Vec<String>,
    /// The labels that its nodes must have.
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
    /// Its name.
    #[serde(rename = "type")]
    pub name: String,
    /// Its line in the Procfile.
    pub command: Option<String>,
    /// How many processes are wanted.
    pub count: u32,
    /// How many there will be after a start, if it is stopped.
    pub stopped_count: Option<u32>,
    /// The memory of each, as Kubernetes writes it.
    pub memory: Option<String>,
    /// The CPU of each, as Kubernetes writes it.
    pub cpu: Option<String>,
}

impl AppView {
    /// The variables, with their values.
    pub fn config(&self) -> &BTreeMap<String, String> {
        &self.app.config
    }

    /// Manifests that make the same app with any tool, in any namespace. Its Secret is among them.
    pub fn manifests(&self) -> Vec<Rendered> {
        app::exported(&self.app).into_iter().map(Rendered).collect()
    }

    pub(super) fn of(app: App) -> Self {
        let describe = |(name, process): (&String, &app::Process)| {
            let count = app.counts.get(name).copied().unwrap_or(Count::Wanted(0));
            ProcessType {
                name: name.clone(),
                command: process.command.clone(),
                count: count.running(),
                stopped_count: if let Count::Stopped(count) = count { Some(count) } else { None },
                memory: process.memory.map(|memory| memory.to_string()),
                cpu: process.cpu.map(|cpu| cpu.to_string()),
            }
        };
        let types = app.settings.processes.iter().map(describe).collect();
        let settings = app.settings.clone();
        let (image, port, hosts, placement) = (settings.image, settings.port, settings.hosts, settings.placement);
        Self { name: app.name.clone(), image, port, host: hosts.first().cloned(), hosts, placement, types, app }
    }
}

impl fmt::Debug for AppView {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("AppView").field("name", &self.name).field("image", &self.image).finish_non_exhaustive()
    }
}

pub(crate) async fn show(session: Arc<Session>, name: String) -> Verdict {
    session.set_timeout(Some(TIMEOUT));
    let opened = session.bounded(super::open(&session, &name)).await;
    session.verdict(opened.map(|(app, ..)| session.emit(Event::App(Box::new(AppView::of(app))))), Vec::new())
}
