//! The functions that meter operands for Jinja's operators. [`super::rewrite`] inserts the calls.

use std::sync::Arc;

use minijinja::value::{Object, ObjectRepr, ValueKind};
use minijinja::{Environment, Error, State, Value};

use super::meter::{Meter, View, check_storable, materialize};
use super::placeholders::Placeholders;

/// Templates may not use names with this prefix, or they could replace these functions.
pub(super) const RESERVED: &str = "_landfall_";
pub(super) const CALL_END: &str = ")._landfall_operand ";
/// MiniJinja charges no fuel for preparing the blocks of an included file.
const INCLUDE_COST: u64 = 30;

/// How an operand is about to be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Passed,
    Calculated,
    Indexed,
    Compared,
    /// The right side of `in`.
    Searched,
    Concatenated,
    /// An element of a list or map.
    Item,
    /// Assigned to an attribute of a Jinja `namespace()`.
    Stored,
    /// Unpacked into arguments with `*` or `**`.
    Spread,
    /// The file name in `include`, `import` or `extends`.
    Included,
    /// The result of `+`, `*` or a slice, which MiniJinja evaluates lazily.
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

    fn prepare(self, state: &State<'_, '_>, placeholders: &Placeholders, value: Value) -> Result<Value, Error> {
        let mut meter = Meter::new(placeholders);
        let view = match self {
            Self::Passed => View::Top,
            Self::Calculated => View::Scalar,
            Self::Indexed => View::Container,
            Self::Searched if value.kind() == ValueKind::Map => View::Container,
            Self::Compared | Self::Searched => View::Typed,
            Self::Item => check_storable(&value).map(|()| View::Whole)?,
            Self::Stored => check_storable(&value).map(|()| View::Top)?,
            Self::Spread => View::Whole,
            Self::Included => state.consume_fuel(INCLUDE_COST).map(|()| View::Text)?,
            Self::Lazy => return materialize(state, value),
            Self::Concatenated => {
                let text = minijinja::filters::string(state, &meter.read(state, value, View::Markup)?)?;
                return meter.check_no_null_was_written().map(|()| text);
            }
        };
        meter.read(state, value, view)
    }
}

/// Wraps the result, since MiniJinja would charge for a returned string or list as if it were new.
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

pub(super) fn install(environment: &mut Environment<'_>, placeholders: &Placeholders) {
    for role in Role::ALL {
        let placeholders = placeholders.clone();
        environment.add_function(role.function(), move |state: &mut State<'_, '_>, value: Value| {
            role.prepare(state, &placeholders, value).map(|value| Value::from_object(Operand(value)))
        });
    }
}

/// Removes the inserted calls, to show source as its author wrote it.
pub(super) fn without_calls(source: &str) -> String {
    let text = source.replace(CALL_END, "").replace(CALL_END.trim_end(), "");
    Role::ALL.iter().fold(text, |text, role| {
        let start = format!("{}(", role.function());
        text.replace(&format!(" {start}"), "").replace(&start, "")
    })
}
