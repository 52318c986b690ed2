//! What an operand goes through before Jinja's operators get it. [`super::rewrite`] puts the calls into the source.

use std::sync::Arc;

use minijinja::value::{Object, ObjectRepr, ValueKind};
use minijinja::{Environment, Error, State, Value};

use super::meter::{Meter, View, check_storable, materialize};
use super::slots::Slots;

/// No name in a template starts so, or the template could replace these functions.
pub(super) const RESERVED: &str = "_landfall_";
/// What follows an operand.
pub(super) const CALL_END: &str = ")._landfall_operand ";
/// The library prepares each block of a file that is included, at no cost.
const STEPS_OF_AN_INCLUDE: u64 = 30;

/// What is about to be done with a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Passed,
    Calculated,
    Indexed,
    Compared,
    /// The right side of `in`.
    Searched,
    Concatenated,
    /// It goes into a list or a map.
    Item,
    /// It goes into a namespace.
    Stored,
    /// It is spread into arguments.
    Spread,
    /// It names a file.
    Included,
    /// It is the result of `+`, `*` or a slice, which the library leaves lazy.
    Lazy,
}

impl Role {
    const ALL: [Self; 11] = [
        Self::Passed,
        Self::Calculated,
        Self::Indexed,
        Self::Compared,
        Self::Searched,
        Self::Concatenated,
        Self::Item,
        Self::Stored,
        Self::Spread,
        Self::Included,
        Self::Lazy,
    ];

    pub(super) fn function(self) -> String {
        format!("{RESERVED}{self:?}")
    }

    fn prepare(self, state: &State<'_, '_>, slots: &Slots, value: Value) -> Result<Value, Error> {
        let mut meter = Meter::new(slots);
        let view = match self {
            Self::Passed => View::Top,
            Self::Calculated => View::Scalar,
            Self::Indexed => View::Container,
            Self::Searched if value.kind() == ValueKind::Map => View::Container,
            Self::Compared | Self::Searched => View::Typed,
            Self::Item => check_storable(&value).map(|()| View::Whole)?,
            Self::Stored => check_storable(&value).map(|()| View::Top)?,
            Self::Spread => View::Whole,
            Self::Included => state.consume_fuel(STEPS_OF_AN_INCLUDE).map(|()| View::Text)?,
            Self::Lazy => return materialize(state, value),
            Self::Concatenated => {
                let text = minijinja::filters::string(state, &meter.read(state, value, View::Markup)?)?;
                return meter.check_no_null_was_written().map(|()| text);
            }
        };
        meter.read(state, value, view)
    }
}

/// Holds a function's result, since the library would charge for a text or a list as if it were new.
#[derive(Debug)]
struct Operand(Value);

impl Object for Operand {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, _: &Value) -> Option<Value> {
        Some(self.0.clone())
    }
}

pub(super) fn install(environment: &mut Environment<'_>, slots: &Slots) {
    for role in Role::ALL {
        let slots = slots.clone();
        environment.add_function(role.function(), move |state: &mut State<'_, '_>, value: Value| {
            role.prepare(state, &slots, value).map(|value| Value::from_object(Operand(value)))
        });
    }
}

/// A piece of rewritten source as its author wrote it.
pub(super) fn without_calls(source: &str) -> String {
    let text = source.replace(CALL_END, "").replace(CALL_END.trim_end(), "");
    Role::ALL.iter().fold(text, |text, role| {
        let start = format!("{}(", role.function());
        text.replace(&format!(" {start}"), "").replace(&start, "")
    })
}
