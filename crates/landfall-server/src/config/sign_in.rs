//! Who may sign in, for how long, and what their groups allow.

use std::str::FromStr;
use std::time::Duration;

use landfall_runtime::api::is_loopback;
use reqwest::Url;
use serde::Deserialize;

use super::limits::Age;
use crate::validation::{FieldError, Parsed};

const EVERYONE: &str = "*";

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Oidc {
    pub(crate) issuer: String,
    pub(crate) client_id: String,
    /// It has no default, since some providers vouch for anyone in the world.
    allowed_groups: Groups,
    admin_groups: Option<Groups>,
    pub(crate) username_claim: Option<String>,
    pub(crate) groups_claim: Option<String>,
    pub(crate) scopes: Option<Vec<String>>,
}

/// A list whose entries are all commented out is YAML null. That is an error, and must not admit everyone.
#[derive(Debug, Deserialize)]
pub(crate) struct Groups(Vec<String>);

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Lifetimes {
    pub(crate) session: Parsed<Age>,
    /// The longest for a token that a user makes.
    pub(crate) token: Parsed<Age>,
}

/// The page's URL, without a final slash.
#[derive(Debug)]
pub(crate) struct PageUrl(pub(crate) String);

impl Default for Groups {
    fn default() -> Self {
        Self(vec![EVERYONE.to_owned()])
    }
}

impl Groups {
    pub(crate) fn admit(&self, groups: &[String]) -> bool {
        self.0.iter().any(|group| group == EVERYONE || groups.contains(group))
    }
}

impl Default for Lifetimes {
    fn default() -> Self {
        let days = |days: u64| Parsed(Age(Duration::from_secs(days * 86_400)));
        Self { session: days(1), token: days(30) }
    }
}

impl FromStr for PageUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_plain =
            |url: &Url| matches!(url.scheme(), "http" | "https") && !url.as_str().contains(['?', '#', '*', '@']);
        let url = Url::parse(text).ok().filter(is_plain).ok_or("must be like https://landfall.example.com")?;
        Ok(Self(url.as_str().trim_end_matches('/').to_owned()))
    }
}

impl Oidc {
    pub(crate) fn admits(&self, groups: &[String]) -> bool {
        self.allowed_groups.admit(groups) || self.is_admin(groups)
    }

    pub(crate) fn is_admin(&self, groups: &[String]) -> bool {
        self.admin_groups.as_ref().is_some_and(|admins| admins.admit(groups))
    }

    pub(super) fn field_errors(&self) -> Vec<FieldError> {
        let is_safe = |url: Url| url.scheme() == "https" || url.host_str().is_some_and(is_loopback);
        let error = || FieldError::new("issuer", "must be a URL with https://, or anyone on the way could sign in");
        Vec::from_iter((!Url::parse(&self.issuer).is_ok_and(is_safe)).then(error))
    }
}
