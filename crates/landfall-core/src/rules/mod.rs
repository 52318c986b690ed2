//! Interprets a custom resource's status, with a rule for its kind or else by common operator conventions.
//!
//! ```text
//! --rules ─▶ the CRD's annotation ─▶ rules/*.yaml ─▶ generic        the first that matches the kind gives a Reading
//! ```
//!
//! A `Reading` is only what the operator reports. The judge checks that it is current, and also looks at the pods.

mod book;
mod exception;
mod expression;
mod file;
mod generic;
mod meter;
mod rule;
#[cfg(test)]
mod tests;

pub use self::book::{ANNOTATION, CrdRule, Rulebook};
pub use self::exception::root_exception;
pub(crate) use self::generic::{StatusGeneration, is_behind_workload_ref, is_marked_as_paused, template_source};
pub(crate) use self::rule::NamedPods;
pub use self::rule::Rule;
use crate::object::Object;
use crate::status::{Replicas, State};

const GENERIC: &str = "the generic rule";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reading {
    pub(crate) state: State,
    /// Whether a job-like run is in progress.
    pub(crate) is_running: bool,
    /// Whether it is ready only because nothing says otherwise, so that the next update is worth waiting for.
    pub(crate) is_tentative: bool,
    /// Whether no condition confirms the state. Many operators report `Running` as soon as they create the pods.
    pub(crate) is_unconfirmed: bool,
    /// Whether nothing in the status could be interpreted.
    pub(crate) is_blank: bool,
    /// Whether it is blank in a way that lets the health of its workloads decide.
    pub(crate) defers_to_workloads: bool,
    /// The operator's error message.
    pub(crate) message: String,
    /// A short description of the state.
    pub(crate) summary: String,
    pub(crate) replicas: Option<Replicas>,
    /// The fields that decided, with their values.
    pub(crate) fields: Vec<String>,
}

impl Reading {
    fn of(state: State) -> Self {
        let (message, summary, fields) = Default::default();
        Self {
            state,
            is_running: false,
            is_tentative: false,
            is_unconfirmed: false,
            is_blank: false,
            defers_to_workloads: false,
            message,
            summary,
            replicas: None,
            fields,
        }
    }
}

/// Also returns the name of the rule that was used.
pub(crate) fn read(rule: Option<&Rule>, object: &Object) -> (Reading, String) {
    let object = &without_untrusted_fields(rule, object);
    let schema = rule.and_then(|rule| rule.schema.as_ref());
    match rule.filter(|_| schema.is_none()).map(|rule| (rule.read(object), rule.name())) {
        Some((Some(reading), name)) => (reading, name.to_owned()),
        Some((None, name)) => (generic::read(object, None), format!("the generic rule, as the fallback of {name}")),
        None => (generic::read(object, schema), GENERIC.to_owned()),
    }
}

pub(crate) fn status_generation(rule: Option<&Rule>, object: &Object) -> StatusGeneration {
    generic::status_generation(&without_untrusted_fields(rule, object))
}

/// Removes a `status.observedGeneration` that is behind, if the rule says that it lags.
fn without_untrusted_fields(rule: Option<&Rule>, object: &Object) -> Object {
    let mut object = object.clone();
    if rule.is_some_and(|rule| rule.generation_lags) && generic::is_behind(&object, object.at("status")) {
        object.remove(&["status", "observedGeneration"]);
    }
    object
}
