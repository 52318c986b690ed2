//! The administrator's configuration. All of it is checked when it is read.

mod images;
mod limits;
mod profile;
mod services;
mod template;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use landfall_core::input::{dns_name, read_documents};
use landfall_core::name::dns_label;
use landfall_core::rules::Rulebook;
use landfall_core::track::Policy;
use landfall_engine::{Faults, PatienceRule};
use landfall_runtime::files::{read_file, read_rules};
use serde::Deserialize;

pub(crate) use self::images::Images;
pub(crate) use self::limits::{Keep, Limits};
pub(crate) use self::profile::Profile;
pub(crate) use self::services::Services;
pub(crate) use self::template::{Identity, Template};
use crate::form::{self, Complaint, Written};

const DEFAULT_PROFILE: &str = "default";

/// What users may launch, how much at once, and how long it is kept.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Config {
    pub(crate) profiles: BTreeMap<String, Profile>,
    pub(crate) allowed_images: Images,
    pub(crate) limits: Limits,
    pub(crate) keep: Keep,
    /// With it, each user has a namespace: this, and then their name.
    pub(crate) namespace_prefix: Option<String>,
    pub(crate) services: Services,
    pub(crate) templates: BTreeMap<String, Template>,
    patience: Vec<Written<PatienceRule>>,
    /// Files of rules for custom kinds.
    #[serde(rename = "rules")]
    pub(crate) rule_files: Vec<PathBuf>,
    #[serde(skip)]
    rules: Rulebook,
    /// The file that this is from.
    #[serde(skip)]
    pub(crate) path: Option<PathBuf>,
}

impl Default for Config {
    fn default() -> Self {
        let (allowed_images, limits, keep, services, templates, patience, rule_files, rules) = Default::default();
        let profiles = [(DEFAULT_PROFILE.to_owned(), Profile::default())].into();
        Self {
            profiles,
            allowed_images,
            limits,
            keep,
            namespace_prefix: None,
            services,
            templates,
            patience,
            rule_files,
            rules,
            path: None,
        }
    }
}

impl Config {
    /// Reads a YAML or JSON file. The files that it names are relative to it.
    pub fn read(path: &Path) -> Result<Self, Faults> {
        let documents = read_documents(&path.display().to_string(), &read_file(path)?)?;
        let document = match documents.as_slice() {
            [] => return Ok(Self::default()),
            [document] if document.object.0.is_object() => document,
            [.., last] => return Err(last.fault("", "the configuration is one map of settings").into()),
        };
        let fault = |Complaint { field, message }| document.fault(&field, message);
        if let Some(key) = document.repeated_key() {
            return Err(document.fault(&key, "is given twice").with_hint("join the two").into());
        }
        let mut config: Self = form::read(&document.object.0).map_err(fault)?;
        let folder = path.parent().unwrap_or(path);
        config.templates.values_mut().for_each(|template| template.folder = folder.to_owned());
        config.rule_files.iter().try_for_each(|file| read_rules(&mut config.rules, &folder.join(file)))?;
        config.path = Some(path.to_owned());
        Faults::check(config.complaints().into_iter().map(fault).collect())?;
        config.templates.values().try_for_each(|template| template.rehearse().map(drop))?;
        Ok(config)
    }

    pub(crate) fn policy(&self) -> Policy {
        let mut policy = Policy::for_jobs(self.patience.iter().map(|rule| rule.0));
        (policy.rules, policy.has_cli) = (self.rules.clone().into(), false);
        policy
    }

    pub(crate) fn namespace_of(&self, user: &str) -> Option<String> {
        self.namespace_prefix.as_ref().map(|prefix| dns_name(&format!("{prefix}{user}")))
    }

    /// The profile of a request that names none: the one called so, or the only one.
    pub(crate) fn default_profile(&self) -> Option<&str> {
        self.profiles.keys().map(String::as_str).find(|name| *name == DEFAULT_PROFILE || self.profiles.len() == 1)
    }

    fn complaints(&self) -> Vec<Complaint> {
        let within = |place: String, complaints: Vec<Complaint>| {
            complaints
                .into_iter()
                .map(move |complaint| Complaint { field: format!("{place}.{}", complaint.field), ..complaint })
        };
        let mut complaints = Vec::from_iter(within("services".to_owned(), self.services.complaints()));
        for (name, profile) in &self.profiles {
            complaints.extend(within(format!("profiles.{name}"), profile.complaints()));
        }
        for (name, template) in &self.templates {
            complaints.extend(within(format!("templates.{name}"), template.complaints(&self.allowed_images)));
        }
        let is_usable = |prefix: &str| {
            prefix.starts_with(|c: char| c.is_ascii_lowercase())
                && dns_label("", &format!("{prefix}a"), 31).is_ok()
                && !prefix.starts_with("kube")
        };
        if !self.namespace_prefix.as_deref().is_none_or(is_usable) {
            let rule = "must be at most 30 small letters, digits and \"-\", start with a letter, and not with \"kube\"";
            complaints.push(Complaint::new("namespacePrefix", rule));
        }
        complaints
    }
}
