//! A profile: a workload's resources, security context and scheduling.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use landfall_core::container::check_label;
use landfall_engine::{Cpu, Memory, Toleration};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Groups, Resources};
use crate::validation::{FieldError, Parsed, Span};

/// A set of resources and limits. Its scheduling settings are not shown to users.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Profile {
    pub(crate) description: Option<String>,
    #[schema(value_type = Option<String>)]
    pub(crate) cpu: Option<Parsed<Cpu>>,
    #[schema(value_type = Option<String>)]
    pub(crate) memory: Option<Parsed<Memory>>,
    pub(crate) gpu: u32,
    /// The longest that a workload may run.
    #[schema(value_type = Option<String>)]
    pub(crate) deadline: Option<Parsed<Span>>,
    /// Whether the program must not run as root.
    pub(crate) non_root: bool,
    #[serde(skip_serializing)]
    pub(crate) run_as_user: Option<NonZeroU32>,
    #[serde(skip_serializing)]
    pub(crate) gpu_resource: Option<String>,
    #[serde(skip_serializing)]
    pub(crate) node_selector: BTreeMap<String, String>,
    #[serde(skip_serializing)]
    pub(crate) tolerations: Vec<Parsed<Toleration>>,
    #[serde(skip_serializing)]
    pub(crate) groups: Groups,
}

impl Profile {
    pub(crate) fn resources(&self) -> Resources {
        Resources { cpu: self.cpu, memory: self.memory, gpu: Some(self.gpu) }
    }

    pub(super) fn field_errors(&self) -> Vec<FieldError> {
        let labels =
            self.node_selector.iter().map(|(key, value)| (format!("nodeSelector.{key}"), check_label(key, value)));
        let resource = self.gpu_resource.iter().map(|name| ("gpuResource".to_owned(), check_label(name, "")));
        labels.chain(resource).filter_map(|(field, checked)| Some(FieldError::new(field, checked.err()?))).collect()
    }
}
