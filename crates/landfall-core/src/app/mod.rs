//! Apps: an image and its process types, stored as the objects of a release.
//!
//! ```text
//! the latest revision's objects ─▶ App ─▶ Edit ─▶ App ─▶ the next revision's objects
//! ```

mod autoscaling;
mod command_line;
mod counts;
mod deploy;
mod disk;
mod dotenv;
mod edit;
mod hosts;
mod logins;
mod objects;
mod pinning;
mod procfile;
mod rollback;
mod routing;
mod schedule;
#[cfg(test)]
mod tests;
pub mod view;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::autoscaling::{Autoscaling, Scale};
pub use self::counts::Count;
pub use self::deploy::{Deploy, ImageInfo};
pub use self::disk::Disk;
pub use self::dotenv::read_dotenv;
pub use self::edit::{Changed, Edit, Limit};
pub use self::logins::{Login, Repository};
pub use self::objects::{
    APP, exported, has_same_template, is_process, is_web, process_type, selector, selector_of_type,
};
pub use self::pinning::{Previous, pin_image};
pub use self::procfile::Procfile;
pub use self::rollback::{adjust_for_rollback, differs_only_in_counts};
pub use self::routing::Tls;
pub use self::schedule::{Schedule, latest_run};
use crate::fault::Fault;
use crate::object::Object;
use crate::secrets;
use crate::size::{Cpu, Memory};

const WEB: &str = "web";
/// The newest format of the settings. Format 1 has at most one host, and none of the optional fields.
const FORMAT: u32 = 2;
/// The key in the app's ConfigMap that holds its [`Settings`].
const SETTINGS: &str = "landfall-app.json";

#[derive(Clone, Default)]
pub struct App {
    /// Also the name of its release.
    pub name: String,
    pub settings: Settings,
    /// Environment variables, shared by all process types.
    pub config: BTreeMap<String, String>,
    /// Replicas by process type. They are stored in the Deployments, not the settings, because other tools scale them
    /// too.
    pub counts: BTreeMap<String, Count>,
}

/// A stored format: see `docs/releases.md` before changing it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Settings {
    format: u32,
    /// The image, as the user named it.
    pub image: String,
    /// The digest that the image resolved to at the last deploy, if the registry could be read.
    pub digest: Option<String>,
    pub port: Option<u16>,
    /// The user set the port, so the image's exposed ports are ignored.
    pub is_port_fixed: bool,
    #[serde(rename = "host", with = "hosts")]
    pub hosts: Vec<String>,
    pub health_path: Option<String>,
    pub pull_secret: Option<String>,
    /// The node selector.
    pub placement: BTreeMap<String, String>,
    /// The command that runs before a deploy's rollout.
    pub release: Option<String>,
    /// The ID of the last deploy that changed the release command's image, command line or config.
    pub release_run: Option<String>,
    /// The command that tests a new `web` pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    pub processes: BTreeMap<String, Process>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ingress_class: Option<String>,
    /// `NAME` or `NAMESPACE/NAME`. The hosts then get an HTTPRoute, and no Ingress.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gateway: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_account: Option<String>,
    /// Secrets that someone else manages, whose keys become variables.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub env_from: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub schedules: BTreeMap<String, Schedule>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Process {
    /// The Procfile's command line. `None` runs the image's own command.
    pub command: Option<String>,
    pub memory: Option<Memory>,
    pub cpu: Option<Cpu>,
    /// The ID of the operation that last restarted it on request.
    restart: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk: Option<Disk>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub autoscaling: Option<Autoscaling>,
}

impl Settings {
    /// The oldest that fits, so that an unchanged app is not rewritten.
    fn oldest_format(&self) -> u32 {
        let is_plain = self.hosts.len() <= 1
            && [&self.check, &self.ingress_class, &self.gateway, &self.service_account].iter().all(|it| it.is_none())
            && (self.tls.is_none() && self.env_from.is_empty() && self.schedules.is_empty())
            && self.processes.values().all(|process| process.disk.is_none() && process.autoscaling.is_none());
        if is_plain { 1 } else { FORMAT }
    }
}

impl App {
    /// Reads the app from a revision's objects, or `None` if they are not an app. `live` holds its Deployments and
    /// Secret from the cluster.
    pub fn of(name: &str, objects: &[Object], live: &[Object]) -> Result<Option<Self>, Fault> {
        let Some(settings) = read_settings(objects)? else { return Ok(None) };
        // Pods read the live Secret, so it takes precedence over the recorded one.
        let secret = live.iter().chain(objects).find(|object| secrets::is_secret(object));
        let decode = |value: &str| String::from_utf8(secrets::decode(value)?).ok();
        let entries = secret.into_iter().flat_map(|secret| secret.at("data").entries());
        let config = entries.filter_map(|(key, value)| Some((key.to_owned(), decode(value.text())?))).collect();
        let mut counts = counts::of(objects);
        counts.extend(counts::of(live));
        counts.retain(|kind, _| settings.processes.contains_key(kind));
        Ok(Some(Self { name: name.to_owned(), settings, config, counts }))
    }

    fn count(&self, kind: &str) -> Count {
        self.counts.get(kind).copied().unwrap_or(Count::Wanted(0))
    }

    pub fn is_stopped(&self) -> bool {
        counts::are_stopped(&self.counts)
    }
}

fn holds_settings(object: &Object) -> bool {
    object.group_kind() == ("", "ConfigMap") && object.at("data").key(SETTINGS).exists()
}

fn read_settings(objects: &[Object]) -> Result<Option<Settings>, Fault> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    let Some(config_map) = objects.iter().find(|object| holds_settings(object)) else { return Ok(None) };
    let json = config_map.at("data").key(SETTINGS).text();
    if serde_json::from_str::<Version>(json).is_ok_and(|version| version.format > FORMAT) {
        return Err(Fault::new("the app was changed by a newer Landfall").with_hint("upgrade Landfall"));
    }
    let damaged =
        |error| Fault::new(format!("the app's settings in {} cannot be read: {error}", config_map.reference()));
    serde_json::from_str(json).map(|settings| Some(Settings { format: 0, ..settings })).map_err(damaged)
}

fn write_settings(config_map: &mut Object, settings: &Settings) {
    let format = settings.oldest_format();
    let json = serde_json::to_string_pretty(&Settings { format, ..settings.clone() }).unwrap_or_default();
    config_map.set(&["data", SETTINGS], json + "\n");
}
