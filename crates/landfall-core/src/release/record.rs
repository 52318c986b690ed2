//! The record of one revision. These types are a stored format: see `docs/releases.md` before changing them.

use std::fmt;
use std::time::SystemTime;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Inventory;
use crate::helm::HelmRelease;
use crate::object::Object;
use crate::plan::ReleaseName;
use crate::status::Cause;

/// How an operation ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Outcome {
    /// Every object landed.
    Succeeded,
    /// A cause outlasted its patience, or the input had faults.
    Failed,
    /// The timeout expired first.
    TimedOut,
    /// The cluster could not be reached or read, so the result is not known.
    Unknown,
    /// The caller interrupted it.
    Interrupted,
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// One revision of a release.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Revision {
    /// The release's name.
    pub release: String,
    /// The namespace that holds the release's record.
    pub namespace: String,
    /// Its number, counted from 1.
    #[serde(rename = "revision")]
    pub number: u32,
    /// The Kubernetes user who created it.
    pub user: String,
    /// When it began.
    #[serde(serialize_with = "crate::serialized::time", deserialize_with = "crate::serialized::read_time")]
    pub time: SystemTime,
    /// A short description of what it changed.
    pub summary: String,
    /// What its author said of it, or the git commit that it was made from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// In a history, the images that the revision before it did not have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
    /// How it ended. `None` while it is in progress, or if its process was killed.
    #[serde(rename = "verdict")]
    pub outcome: Option<Outcome>,
    /// Why it did not land.
    #[serde(deserialize_with = "crate::serialized::known_items")]
    pub causes: Vec<Cause>,
    /// For a rollback, the revision that it restored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restores: Option<u32>,
    /// The revision that is current again, since rolling this one back changed nothing and so made no revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rolled_back_to: Option<u32>,
    /// Whether it succeeded without a wait, and has not been seen healthy since.
    #[serde(rename = "unjudged", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unjudged: bool,
}

impl Revision {
    /// Whether it was seen to land, which makes it a target for an automatic rollback.
    pub fn is_good(&self) -> bool {
        self.outcome == Some(Outcome::Succeeded) && !self.is_unjudged
    }
}

/// A revision, with everything needed to roll back to it.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub revision: Revision,
    /// The objects, as they were sent.
    pub manifests: Vec<Object>,
    /// They are stored among the manifests, and the release does not own them.
    pub hooks: Vec<Object>,
    /// For a chart, the revision as Helm records it. That has a Secret of its own.
    pub helm: Option<HelmRelease>,
    /// What the release owns as of this revision.
    pub inventory: Inventory,
}

pub fn new_revision(release: &ReleaseName, number: u32, user: String, time: Timestamp, summary: String) -> Revision {
    Revision {
        release: release.name.clone(),
        namespace: release.namespace.clone(),
        number,
        user,
        time: crate::duration::whole_second(time).into(),
        summary,
        message: None,
        images: Vec::new(),
        outcome: None,
        causes: Vec::new(),
        restores: None,
        rolled_back_to: None,
        is_unjudged: false,
    }
}

/// Truncates the causes, so that the record always fits in its Secret.
pub fn end_revision(revision: &mut Revision, outcome: Outcome, causes: &[Cause]) {
    const MAX_LINE_LEN: usize = 500;
    let cut = |text: &String| text[..text.floor_char_boundary(MAX_LINE_LEN)].to_owned();
    let shorten = |cause: &Cause| {
        let mut cause = cause.clone();
        cause.log = cause.log.iter().skip(cause.log.len().saturating_sub(10)).map(cut).collect();
        cause.message = cause.message.lines().take(5).map(|line| cut(&line.to_owned())).collect::<Vec<_>>().join("\n");
        cause
    };
    (revision.outcome, revision.causes) = (Some(outcome), causes.iter().take(8).map(shorten).collect());
}

/// A revision that only Helm has recorded.
pub fn revision_of(release: &ReleaseName, number: u32, helm: &HelmRelease) -> Revision {
    let summary = format!("{}: {}", helm.chart(), helm.description().lines().next().unwrap_or_default());
    let outcome = match helm.status() {
        "deployed" | "superseded" | "uninstalled" => Some(Outcome::Succeeded),
        "failed" => Some(Outcome::Failed),
        _ => None,
    };
    let restores = helm.description().strip_prefix("Rollback to ").and_then(|number| number.parse().ok());
    let revision = new_revision(release, number, "helm".to_owned(), helm.time().unwrap_or_default(), summary);
    Revision { outcome, restores, ..revision }
}
