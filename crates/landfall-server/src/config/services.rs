//! The optional Ingress and PVC that a service gets besides its Deployment and Service.

use std::collections::BTreeMap;

use landfall_core::container::check_label;
use landfall_core::name::dns_label;
use landfall_engine::Memory;
use serde::Deserialize;

use crate::validation::{FieldError, Parsed};

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Services {
    pub(crate) ingress: Option<Ingress>,
    pub(crate) disk: Option<Disk>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Ingress {
    pub(crate) host: String,
    /// The path prefix before a service's id.
    #[serde(default)]
    path: String,
    pub(crate) class_name: Option<String>,
    pub(crate) tls_secret: Option<String>,
    #[serde(default)]
    pub(crate) annotations: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Disk {
    pub(crate) size: Parsed<Memory>,
    pub(crate) path: String,
    pub(crate) storage_class: Option<String>,
}

impl Ingress {
    pub(crate) fn path_of(&self, id: &str) -> String {
        format!("{}/{id}", self.path.trim_end_matches('/'))
    }

    pub(crate) fn url_of(&self, id: &str) -> String {
        format!("{}://{}{}/", if self.tls_secret.is_some() { "https" } else { "http" }, self.host, self.path_of(id))
    }
}

impl Services {
    pub(super) fn field_errors(&self) -> Vec<FieldError> {
        let is_a_path =
            |path: &str| path.starts_with('/') && path.chars().all(|c| c.is_ascii_alphanumeric() || "/_-.".contains(c));
        let (ingress, disk) = (self.ingress.as_ref(), self.disk.as_ref());
        let is_a_host = |host: &str| host.split('.').all(|part| dns_label("", part, 63).is_ok());
        let checks = [
            (
                "ingress.host",
                ingress.is_none_or(|ingress| is_a_host(&ingress.host)),
                "must be a name like notebooks.example.com",
            ),
            (
                "ingress.path",
                ingress.is_none_or(|ingress| is_a_path(&ingress.path_of("a"))),
                "must be a path like /notebooks",
            ),
            (
                "ingress.className",
                ingress.and_then(|ingress| ingress.class_name.as_deref()).is_none_or(is_a_host),
                "must be the name of an IngressClass",
            ),
            (
                "ingress.annotations",
                ingress.iter().flat_map(|ingress| ingress.annotations.keys()).all(|key| check_label(key, "").is_ok()),
                "has an invalid annotation key",
            ),
            (
                "disk.path",
                disk.is_none_or(|disk| is_a_path(&disk.path) && disk.path != "/"),
                "must be a path like /home/user",
            ),
        ];
        checks.into_iter().filter(|(_, holds, _)| !holds).map(|(field, _, rule)| FieldError::new(field, rule)).collect()
    }
}
