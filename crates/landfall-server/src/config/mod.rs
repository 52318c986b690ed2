//! The administrator's configuration. All of it is checked when it is read.

mod files;
mod images;
mod limits;
mod profile;
mod resources;
mod services;
mod sign_in;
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

pub(crate) use self::files::Files;
pub(crate) use self::images::Images;
pub(crate) use self::limits::{Limits, Retention};
pub(crate) use self::profile::Profile;
pub(crate) use self::resources::{Amounts, Resources};
pub(crate) use self::services::{Services, Wildcard};
pub(crate) use self::sign_in::{Groups, Oidc};
use self::sign_in::{Lifetimes, PageUrl};
pub(crate) use self::template::{Identity, Template};
use crate::validation::{self, FieldError, Parsed};

const DEFAULT_PROFILE: &str = "default";

/// What users may launch, how much at once, and how long it is kept.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Config {
    pub(crate) url: Option<Parsed<PageUrl>>,
    pub(crate) oidc: Option<Oidc>,
    pub(crate) lifetimes: Lifetimes,
    pub(crate) files: Files,
    pub(crate) profiles: BTreeMap<String, Profile>,
    pub(crate) allowed_images: Images,
    pub(crate) limits: Limits,
    pub(crate) keep: Retention,
    /// If set, each user gets the namespace `<prefix><user>`.
    pub(crate) namespace_prefix: Option<String>,
    pub(crate) services: Services,
    pub(crate) templates: BTreeMap<String, Template>,
    patience: Vec<Parsed<PatienceRule>>,
    #[serde(rename = "rules")]
    pub(crate) rule_files: Vec<PathBuf>,
    #[serde(skip)]
    rules: Rulebook,
    #[serde(skip)]
    pub(crate) path: Option<PathBuf>,
}

impl Default for Config {
    fn default() -> Self {
        let (allowed_images, limits, keep, services, templates, patience, rule_files, rules) = Default::default();
        let profiles = [(DEFAULT_PROFILE.to_owned(), Profile::default())].into();
        Self {
            url: None,
            oidc: None,
            lifetimes: Lifetimes::default(),
            files: Files::default(),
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
            [document] if document.object.json().is_object() => document,
            [.., last] => return Err(last.fault("", "the configuration is one map of settings").into()),
        };
        let fault = |FieldError { field, message }| document.fault(&field, message);
        if let Some(key) = document.repeated_key() {
            return Err(document.fault(&key, "is given twice").with_hint("join the two").into());
        }
        let mut config: Self = validation::read(document.object.json()).map_err(fault)?;
        let folder = path.parent().unwrap_or(path);
        config.templates.values_mut().for_each(|template| template.folder = folder.to_owned());
        config.rule_files.iter().try_for_each(|file| read_rules(&mut config.rules, &folder.join(file)))?;
        config.path = Some(path.to_owned());
        Faults::check(config.field_errors().into_iter().map(fault).collect())?;
        config.templates.values().try_for_each(|template| template.render_example().map(drop))?;
        Ok(config)
    }

    pub(crate) fn page_url(&self) -> Option<&str> {
        self.url.as_ref().map(|url| url.0.0.as_str())
    }

    pub(crate) fn policy(&self) -> Policy {
        let mut policy = Policy::for_jobs(self.patience.iter().map(|rule| rule.0));
        (policy.rules, policy.has_cli) = (self.rules.clone().into(), false);
        policy
    }

    pub(crate) fn namespace_of(&self, user: &str) -> Option<String> {
        self.namespace_prefix.as_ref().map(|prefix| dns_name(&format!("{prefix}{user}")))
    }

    /// The profile for a request that names none: `default`, or the only one.
    pub(crate) fn default_profile(&self) -> Option<&str> {
        self.profiles.keys().map(String::as_str).find(|name| *name == DEFAULT_PROFILE || self.profiles.len() == 1)
    }

    fn field_errors(&self) -> Vec<FieldError> {
        let mut errors = Vec::new();
        let mut add = |place: &str, found: Vec<FieldError>| {
            errors.extend(found.into_iter().map(|it| FieldError { field: format!("{place}.{}", it.field), ..it }));
        };
        add("services", self.services.field_errors());
        for (name, profile) in &self.profiles {
            add(&format!("profiles.{name}"), profile.field_errors());
            add(&format!("profiles.{name}"), profile.resources().field_errors(&self.limits));
        }
        for (name, template) in &self.templates {
            add(&format!("templates.{name}"), template.field_errors(&self.allowed_images));
            add(&format!("templates.{name}.resources"), template.resources.field_errors(&self.limits));
        }
        add("files", self.files.field_errors());
        add("oidc", self.oidc.iter().flat_map(Oidc::field_errors).collect());
        if self.services.url.is_some() && self.url.is_none() {
            errors.push(FieldError::new("services.url", "needs url, the page's own, where a service's users sign in"));
        }
        if self.page_url().is_some_and(|url| url.starts_with("https:"))
            && self.services.url.as_ref().is_some_and(|url| !url.0.is_https)
        {
            errors.push(FieldError::new("services.url", "must have https://, or tokens would travel without TLS"));
        }
        let is_usable = |prefix: &str| {
            prefix.starts_with(|c: char| c.is_ascii_lowercase())
                && dns_label("", &format!("{prefix}a"), 31).is_ok()
                && !prefix.starts_with("kube")
        };
        if !self.namespace_prefix.as_deref().is_none_or(is_usable) {
            let rule =
                "must be at most 30 lowercase letters, digits and \"-\", start with a letter, and not with \"kube\"";
            errors.push(FieldError::new("namespacePrefix", rule));
        }
        errors
    }
}
