//! Apps: an image and its process types, as the objects of a release.
//!
//! ```text
//! the latest revision's objects ─▶ App ─▶ Change ─▶ App ─▶ the next revision's objects
//! ```

mod command_line;
mod counts;
mod deploy;
mod dotenv;
mod edit;
mod going_back;
mod hosts;
mod logins;
mod objects;
mod pinning;
mod procfile;
#[cfg(test)]
mod tests;
pub mod view;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::counts::Count;
pub use self::deploy::{Deploy, ImageFacts};
pub use self::dotenv::read_dotenv;
pub use self::edit::{Changed, Edit, Limit};
pub use self::going_back::{differs_only_in_counts, go_back};
pub use self::logins::{Login, Repository};
pub use self::objects::{APP, exported, has_same_template, is_process, is_web, process_type, selector};
pub use self::pinning::{Previous, pin_image};
pub use self::procfile::Procfile;
use crate::fault::Fault;
use crate::object::Object;
use crate::secrets;
use crate::size::{Cpu, Memory};

const WEB: &str = "web";
/// The newest format of the settings. Format 1 has at most one host.
const FORMAT: u32 = 2;
/// The key in the app's ConfigMap that holds its [`Settings`].
const SETTINGS: &str = "landfall-app.json";

/// An app.
#[derive(Clone, Default)]
pub struct App {
    /// Its name, which is its release's.
    pub name: String,
    /// All but its config and its counts.
    pub settings: Settings,
    /// The variables of all its processes.
    pub config: BTreeMap<String, String>,
    /// How many processes there are of each type. The Deployments hold these, since others scale them too.
    pub counts: BTreeMap<String, Count>,
}

/// What is stored of an app. This is a stored format: see `docs/releases.md` before changing it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Settings {
    format: u32,
    /// The image, as the user named it.
    pub image: String,
    /// What that name stood for at the last deploy, if the registry said.
    pub digest: Option<String>,
    /// The port that `web` listens on.
    pub port: Option<u16>,
    /// Whether the user has named the port, so that the image's does not count.
    pub is_port_fixed: bool,
    /// The names under which the Ingress serves it.
    #[serde(rename = "host", with = "hosts")]
    pub hosts: Vec<String>,
    /// The path that the readiness probe asks for.
    pub health_path: Option<String>,
    /// The Secret with the registry's credentials.
    pub pull_secret: Option<String>,
    /// The labels that its nodes must have.
    pub placement: BTreeMap<String, String>,
    /// The command that runs before a deploy's rollout.
    pub release: Option<String>,
    /// The last deploy that gave that command something new to do.
    pub release_run: Option<String>,
    /// The process types.
    pub processes: BTreeMap<String, Process>,
}

/// A process type.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Process {
    /// Its line in the Procfile; without one, it runs the image's own command.
    pub command: Option<String>,
    /// The memory of each process.
    pub memory: Option<Memory>,
    /// The CPU of each process.
    pub cpu: Option<Cpu>,
    /// The operation that last restarted it at the user's wish.
    restart: Option<String>,
}

impl App {
    /// The app that a revision's objects are, if they are one. `live` are its Deployments and its Secret in the
    /// cluster.
    pub fn of(name: &str, objects: &[Object], live: &[Object]) -> Result<Option<Self>, Fault> {
        let Some(settings) = read_settings(objects)? else { return Ok(None) };
        // What someone has written to the Secret is what the processes get, so it goes before what was recorded.
        let secret = live.iter().chain(objects).find(|object| secrets::is_secret(object));
        let decode = |value: &str| String::from_utf8(secrets::decode(value)?).ok();
        let entries = secret.into_iter().flat_map(|secret| secret.at("data").entries());
        let config = entries.filter_map(|(key, value)| Some((key.to_owned(), decode(value.text())?))).collect();
        let mut counts = counts::of(objects);
        counts.extend(counts::of(live));
        counts.retain(|kind, _| settings.processes.contains_key(kind));
        Ok(Some(Self { name: name.to_owned(), settings, config, counts }))
    }

    /// Whether `stop` has been the last word on its counts.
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
    let Some(holder) = objects.iter().find(|object| holds_settings(object)) else { return Ok(None) };
    let json = holder.at("data").key(SETTINGS).text();
    if serde_json::from_str::<Version>(json).is_ok_and(|version| version.format > FORMAT) {
        return Err(Fault::new("the app was changed by a newer Landfall").with_hint("upgrade Landfall"));
    }
    let damaged = |error| Fault::new(format!("the app's settings in {} cannot be read: {error}", holder.reference()));
    serde_json::from_str(json).map(Some).map_err(damaged)
}

fn write_settings(holder: &mut Object, settings: &Settings) {
    // The oldest format that can hold them, so that an unchanged app is not rewritten.
    let format = if settings.hosts.len() > 1 { FORMAT } else { 1 };
    let json = serde_json::to_string_pretty(&Settings { format, ..settings.clone() }).unwrap_or_default();
    holder.set(&["data", SETTINGS], json + "\n");
}
