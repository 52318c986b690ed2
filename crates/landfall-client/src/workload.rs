//! The part of a workload's record that the client reads.

use landfall_core::status::{Cause, CauseCode};
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Workload {
    pub id: String,
    pub user: String,
    pub kind: String,
    pub name: Option<String>,
    pub image: Option<String>,
    pub template: Option<String>,
    pub url: Option<String>,
    pub phase: String,
    pub exit_code: Option<i32>,
    #[serde(deserialize_with = "landfall_core::serialized::known_items")]
    pub causes: Vec<Cause>,
    pub stopped_by: Option<String>,
    pub waiting: Option<Waiting>,
    #[serde(default)]
    pub download: Vec<String>,
    pub result_size: Option<u64>,
    pub exception: Option<String>,
    pub created_at: String,
    finished_at: Option<String>,
    /// The whole record.
    #[serde(skip)]
    pub json: Value,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Waiting {
    pub position: u64,
    pub reason: String,
}

impl Workload {
    pub(crate) fn read(json: Value) -> Option<Self> {
        Self::deserialize(&json).ok().map(|workload| Self { json, ..workload })
    }

    pub fn has_ended(&self) -> bool {
        self.finished_at.is_some()
    }

    pub fn has_cause(&self, code: CauseCode) -> bool {
        self.causes.iter().any(|cause| cause.code == code)
    }
}
