//! A compiled rule, and its evaluation against an object.

use serde_json::Value;

use super::Reading;
use super::expression::{EvalError, Expression, Scope};
use super::generic::StatusSchema;
use crate::field::Field;
use crate::object::Object;
use crate::status::State;

const PREVIOUS_RUN: &str = "landfall.dev/run-before-generation";

/// How to interpret the status of a custom kind.
#[derive(Debug, Default)]
pub struct Rule {
    pub(super) name: String,
    /// The CEL variables that the rule's text mentions.
    pub(super) variables: Vec<&'static str>,
    pub(super) lets: Vec<(String, Expression)>,
    pub(super) clauses: Vec<Clause>,
    /// Whether the generic rule decides if no clause matches.
    pub(super) uses_generic_fallback: bool,
    pub(super) message: Option<Expression>,
    pub(super) summary: Option<Expression>,
    pub(super) run: Option<Expression>,
    pub(super) runs_once: Option<Expression>,
    pub(super) main_pod: Option<Expression>,
    pub(super) pod_names: Option<Expression>,
    pub(super) pod_labels: Vec<(String, Expression)>,
    /// Keyed by container name.
    pub(super) pod_images: Vec<(String, Expression)>,
    pub(super) updates_on_delete: Option<Expression>,
    /// Whether the operator updates `observedGeneration` only when something else in the status changes.
    pub(super) generation_lags: bool,
    pub(crate) awaits_pods: bool,
    pub(crate) is_disposable: bool,
    pub(crate) ignores_status: bool,
    /// Set if this is only the generic rule, with what the CRD says about the status.
    pub(super) schema: Option<StatusSchema>,
}

#[derive(Debug)]
pub(super) struct Clause {
    pub(super) when: Expression,
    pub(super) state: State,
    pub(super) is_running: bool,
    /// Whether the operator may revise this state in a moment.
    pub(super) is_tentative: bool,
    pub(super) message: Option<Expression>,
}

/// The pods that a rule selects, in addition to those that the object owns.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct NamedPods {
    /// Whether the kind has a main pod, whose failure is the object's failure.
    pub(crate) has_main: bool,
    pub(crate) main: Option<String>,
    /// Includes the main pod.
    pub(crate) names: Vec<String>,
    pub(crate) labels: Option<Value>,
}

impl NamedPods {
    pub(crate) fn includes(&self, pod: &Object) -> bool {
        self.names.iter().any(|name| name == pod.name())
            || self.labels.as_ref().is_some_and(|labels| Field(labels).is_part_of(pod.at("metadata.labels")))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.names.is_empty() && self.labels.is_none()
    }
}

impl Rule {
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// Whether creating the object starts a one-off run, so that a rollback must not recreate it.
    pub fn runs_once(&self, object: &Object) -> bool {
        self.runs_once.as_ref().is_some_and(|expression| self.scope(object).holds(expression) == Ok(true))
    }

    /// The ID of the object's current run, if its status has one.
    pub(crate) fn run_of(&self, object: &Object) -> Option<String> {
        self.run.as_ref().and_then(|run| self.scope(object).text(run))
    }

    pub(crate) fn pods_of(&self, object: &Object) -> NamedPods {
        if self.main_pod.is_none() && self.pod_names.is_none() && self.pod_labels.is_empty() {
            return NamedPods::default();
        }
        let scope = self.scope(object);
        let main = self.main_pod.as_ref().and_then(|main| scope.text(main));
        let names = main.iter().cloned().chain(self.pod_names.iter().flat_map(|names| scope.texts(names))).collect();
        // All labels or none: a partial selector would match other objects' pods.
        let labels: Option<Value> =
            self.pod_labels.iter().map(|(key, value)| Some((key.clone(), scope.text(value)?))).collect();
        NamedPods {
            has_main: self.main_pod.is_some(),
            main,
            names,
            labels: labels.filter(|_| !self.pod_labels.is_empty()),
        }
    }

    pub(crate) fn has_pod_images(&self) -> bool {
        !self.pod_images.is_empty()
    }

    /// Container names, with the image that each must run.
    pub(crate) fn images_of(&self, object: &Object) -> Vec<(&str, String)> {
        let images = self.pod_images.iter();
        images.filter_map(|(container, image)| Some((container.as_str(), self.scope(object).text(image)?))).collect()
    }

    /// Whether pods are updated only when they are deleted, as with the `OnDelete` strategy.
    pub(crate) fn updates_on_delete(&self, object: &Object) -> bool {
        self.updates_on_delete.as_ref().is_some_and(|expression| self.scope(object).holds(expression) == Ok(true))
    }

    /// The annotation that tells a later operation that this run's status predates the current spec.
    pub fn previous_run_annotation(&self, object: &Object) -> Option<(&'static str, String)> {
        Some((PREVIOUS_RUN, format!("{}:{}", object.at("metadata.generation").int()?, self.run_of(object)?)))
    }

    pub(crate) fn is_previous_run(&self, object: &Object) -> bool {
        object
            .annotation(PREVIOUS_RUN)
            .is_some_and(|mark| self.previous_run_annotation(object).is_some_and(|(_, own)| own == mark))
    }

    /// The first matching clause decides. `None` leaves the decision to the generic rule.
    pub(super) fn read(&self, object: &Object) -> Option<Reading> {
        if self.clauses.is_empty() && self.uses_generic_fallback {
            return None;
        }
        let scope = self.scope(object);
        let text = |expression: Option<&Expression>| {
            expression.and_then(|expression| scope.text(expression)).unwrap_or_default()
        };
        let mut reading = Reading::of(State::Progressing);
        for clause in &self.clauses {
            match scope.holds(&clause.when) {
                Ok(true) => {
                    (reading.state, reading.is_running) = (clause.state, clause.is_running);
                    reading.message = text(clause.message.as_ref().or(self.message.as_ref()));
                    reading.is_tentative = clause.is_tentative;
                    reading.summary = text(self.summary.as_ref());
                    reading.fields =
                        [vec![format!("when {}", clause.when.source())], self.fields([clause], &scope)].concat();
                    return Some(reading);
                }
                Ok(false) | Err(EvalError::MissingField) => {}
                // Stop here: a later clause might say "ready" only because this one could not say "failed".
                Err(EvalError::Invalid(why)) => {
                    reading.fields = vec![format!("when {} cannot be evaluated: {why}", clause.when.source())];
                    return Some(Reading { is_blank: true, message: reading.fields[0].clone(), ..reading });
                }
            }
        }
        reading.summary = text(self.summary.as_ref());
        reading.fields = [vec!["no clause matches".to_owned()], self.fields(&self.clauses, &scope)].concat();
        (!self.uses_generic_fallback).then_some(reading)
    }

    fn fields<'a>(&self, clauses: impl IntoIterator<Item = &'a Clause>, scope: &Scope<'_>) -> Vec<String> {
        let mut paths: Vec<&String> = clauses.into_iter().flat_map(|clause| clause.when.paths()).collect();
        for (name, expression) in &self.lets {
            if paths.iter().any(|path| path.split('.').next() == Some(name)) {
                paths.extend(expression.paths());
            }
        }
        paths.sort();
        paths.dedup();
        paths.into_iter().filter_map(|path| scope.describe(path)).collect()
    }

    fn scope<'a>(&self, object: &'a Object) -> Scope<'a> {
        Scope::of(object, &self.lets, |variable| self.variables.contains(&variable))
    }
}
