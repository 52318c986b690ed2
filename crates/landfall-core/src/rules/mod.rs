//! Reading a custom resource's status: by a rule for its kind, or else by the conventions that operators share.
//!
//! ```text
//! --rules ─▶ the definition's annotation ─▶ rules/*.yaml ─▶ generic        the first that is for the kind gives a Reading
//! ```
//!
//! A `Reading` is only the operator's word. The judge decides whether that is of this generation, and adds the pods.

mod book;
mod exception;
mod expression;
mod file;
mod generic;
mod meter;
mod rule;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

pub use self::book::{ANNOTATION, Annotated, Rulebook};
pub use self::exception::root_exception;
pub(crate) use self::generic::{Currency, is_behind_its_source, is_marked_as_paused, template_source};
pub(crate) use self::rule::NamedPods;
pub use self::rule::Rule;
use crate::object::Object;
use crate::status::{Replicas, State};

/// What an operator says of its resource.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reading {
    pub(crate) state: State,
    /// Whether work that has an end is under way.
    pub(crate) is_running: bool,
    /// Whether it is ready only for lack of anything against that, so that a next word is worth waiting for.
    pub(crate) is_weak: bool,
    /// Whether no condition bears it out. Many operators say `Running` as soon as they have made the pods.
    pub(crate) is_a_bare_word: bool,
    /// Whether nothing in the status could be read.
    pub(crate) is_blank: bool,
    /// The operator's own words on trouble.
    pub(crate) message: String,
    /// A few words on the state.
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
            is_weak: false,
            is_a_bare_word: false,
            is_blank: false,
            message,
            summary,
            replicas: None,
            fields,
        }
    }
}

/// What the operator says, and the name of the rule by which that was read.
pub(crate) fn read(rule: Option<&Rule>, object: &Object) -> (Reading, String) {
    let object = &*trusted(rule, object);
    match rule.map(|rule| (rule.read(object), rule.name())) {
        Some((Some(reading), name)) => (reading, name.to_owned()),
        Some((None, name)) => (generic::read(object), format!("the generic rule, which {name} leaves it to")),
        None => (generic::read(object), "the generic rule".to_owned()),
    }
}

/// Whether the status says that it is of the present specification.
pub(crate) fn currency(rule: Option<&Rule>, object: &Object) -> Currency {
    generic::currency(&trusted(rule, object))
}

fn trusted<'a>(rule: Option<&Rule>, object: &'a Object) -> Cow<'a, Object> {
    match rule.is_some_and(|rule| rule.generation_lags) {
        true => generic::without_lagging_generation(object),
        false => Cow::Borrowed(object),
    }
}
