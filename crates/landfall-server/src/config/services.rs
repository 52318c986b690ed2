//! Where services are reached, when they count as idle, and their disks.

use std::str::FromStr;

use landfall_core::name::dns_label;
use landfall_engine::Memory;
use landfall_runtime::api::is_loopback;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::limits::Age;
use crate::identifiers;
use crate::validation::{FieldError, Parsed};

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Services {
    pub(crate) url: Option<Parsed<Wildcard>>,
    pub(crate) idle_timeout: Option<Parsed<Age>>,
    pub(crate) disk: Option<Disk>,
    /// Read only to be refused with what to set.
    ingress: Option<IgnoredAny>,
}

/// `https://*.notebooks.example.com`, where a service's id takes the place of the `*`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Wildcard {
    pub(crate) is_https: bool,
    domain: String,
    port: Option<u16>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Disk {
    pub(crate) size: Parsed<Memory>,
    pub(crate) path: String,
    pub(crate) storage_class: Option<String>,
}

impl FromStr for Wildcard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = || {
            let (scheme, host) = text.trim_end_matches('/').split_once("://*.")?;
            let is_https = ["http", "https"].iter().position(|known| *known == scheme)? == 1;
            Self::of_host(host, is_https).filter(|it| it.domain.split('.').all(|part| dns_label("", part, 63).is_ok()))
        };
        read().ok_or("must be like https://*.notebooks.example.com: each service needs a host of its own")
    }
}

impl Wildcard {
    fn of_host(host: &str, is_https: bool) -> Option<Self> {
        let (domain, port) = match host.rsplit_once(':') {
            Some((domain, port)) => (domain, Some(port.parse().ok()?)),
            None => (host, None),
        };
        Some(Self { is_https, domain: domain.trim_end_matches('.').to_ascii_lowercase(), port })
    }

    pub(crate) fn scheme(&self) -> &'static str {
        if self.is_https { "https" } else { "http" }
    }

    /// `:8080`, or nothing.
    pub(crate) fn port_suffix(&self) -> String {
        self.port.map(|port| format!(":{port}")).unwrap_or_default()
    }

    pub(crate) fn origin_of(&self, id: &str) -> String {
        format!("{}://{id}.{}{}", self.scheme(), self.domain, self.port_suffix())
    }
}

impl Services {
    /// The URLs for a client that has reached the server at `host`. A port-forward may have changed the port.
    pub(crate) fn wildcard(&self, host: &str, listening_port: u16) -> Wildcard {
        let port =
            Wildcard::of_host(host, false).filter(|_| is_loopback(host)).map_or(Some(listening_port), |it| it.port);
        self.url.clone().map_or(Wildcard { is_https: false, domain: "localhost".to_owned(), port }, |url| url.0)
    }

    /// The id of the service that has this host, and the URLs that it is one of.
    pub(crate) fn service_at(&self, host: &str) -> Option<(String, Wildcard)> {
        let (id, rest) = host.split_once('.').filter(|(id, _)| identifiers::is_workload_id(id))?;
        let asked = Wildcard::of_host(rest, false)?;
        let wildcard = match &self.url {
            Some(Parsed(url)) => Some(url.clone()).filter(|url| url.domain == asked.domain),
            None => Some(asked).filter(|asked| asked.domain == "localhost"),
        };
        Some((id.to_ascii_lowercase(), wildcard?))
    }

    pub(super) fn field_errors(&self) -> Vec<FieldError> {
        let is_a_path =
            |path: &str| path.starts_with('/') && path.chars().all(|c| c.is_ascii_alphanumeric() || "/_-.".contains(c));
        let mut errors = Vec::new();
        if self.ingress.is_some() {
            let why = "would let anyone use a service, and give all services one origin; replace it with \
                url: https://*.notebooks.example.com, and route that host to the server";
            errors.push(FieldError::new("ingress", why));
        }
        if self.disk.as_ref().is_some_and(|disk| !is_a_path(&disk.path) || disk.path == "/") {
            errors.push(FieldError::new("disk.path", "must be a path like /home/user"));
        }
        errors
    }
}
