//! Charges fuel for a value before an operator or a builtin gets it.
//!
//! MiniJinja charges for steps and their results. But a list that contains the same list twice costs only two items,
//! however expensive it is to compare or print. So anything that reads a whole value first pays for its full size, and
//! no list stays lazy. The same traversal converts the value to the [`View`] that the reader needs.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use minijinja::value::{Kwargs, Object, ObjectRepr, Tuple, ValueKind};
use minijinja::{Error, State, Value};

use super::output::Json;
use super::placeholders::Placeholders;
use super::spelled::Spelled;
use super::{NULL_AS_TEXT, TOO_LARGE, invalid};
use crate::input::limits::{MAX_BYTES, MAX_DEPTH, NODE_SIZE};

/// How much one unit of fuel pays for.
const BYTES_READ: usize = 256;
const BYTES_PRODUCED: usize = 64;
const ITEMS_SKIPPED: usize = 64;

/// How deeply a value is read, and how it is converted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum View {
    /// Shallow and unchanged: it is only passed on or tested for truth.
    Top,
    /// Shallow, with a [`Spelled`] value converted to its number or boolean.
    Scalar,
    /// Shallow, for indexing or iterating. Placeholders in a string are filled.
    Container,
    /// Deep and unchanged.
    Whole,
    /// Deep, with the placeholders in macro output filled.
    Filled,
    /// Like `Filled`, with [`Spelled`] values converted to numbers and booleans.
    Typed,
    /// Like `Whole`, with every number and boolean made [`Spelled`], so that they all compare.
    Ordered,
    /// Like `Filled`, for conversion to text.
    Text,
    /// Like `Text`, but macro output keeps its placeholders and stays template text.
    Markup,
}

/// Measures the operands of one operation.
pub(super) struct Meter<'a> {
    placeholders: &'a Placeholders,
    /// The total size of deep reads: each value's text plus [`NODE_SIZE`].
    pub(super) size: usize,
    pub(super) longest_text: usize,
    pub(super) depth: usize,
    pub(super) has_spellings: bool,
    produced: usize,
    null: Option<Arc<Null>>,
}

/// Replaces null inside a value that becomes text, and records whether it was printed.
#[derive(Debug, Default)]
struct Null(AtomicBool);

impl Object for Null {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.store(true, Ordering::Relaxed);
        Ok(())
    }
}

impl<'a> Meter<'a> {
    pub(super) fn new(placeholders: &'a Placeholders) -> Self {
        Self { placeholders, size: 0, longest_text: 0, depth: 0, has_spellings: false, produced: 0, null: None }
    }

    /// Charges for the value, and converts it to `view`.
    pub(super) fn read(&mut self, state: &State<'_, '_>, value: Value, view: View) -> Result<Value, Error> {
        let known = self.size;
        let changed = match view {
            View::Container if value.as_str().is_some() => self.walk(state, &value, View::Filled, 0)?,
            View::Top | View::Scalar | View::Container => {
                // MiniJinja scans a string to index it, and a namespace to count it.
                let is_counted = value.kind() == ValueKind::Seq || is_mutable(&value);
                let items = is_counted.then(|| value.len()).flatten().unwrap_or_default();
                charge(state, value.as_str().map_or(items / ITEMS_SKIPPED, |text| text.len() / BYTES_READ))?;
                value.downcast_object_ref::<Spelled>().filter(|_| view == View::Scalar).map(|it| it.value.clone())
            }
            _ => self.walk(state, &value, view, 0)?,
        };
        charge_reading(state, self.size - known)?;
        charge_producing(state, std::mem::take(&mut self.produced))?;
        let value = changed.unwrap_or(value);
        let is_written = matches!(view, View::Text | View::Markup) && value.kind() == ValueKind::Plain;
        let value = if is_written { value.to_string().into() } else { value };
        self.check_no_null_was_written().map(|()| value)
    }

    pub(super) fn check_no_null_was_written(&self) -> Result<(), Error> {
        let was_written = self.null.as_ref().is_some_and(|null| null.0.load(Ordering::Relaxed));
        if was_written { Err(invalid(NULL_AS_TEXT)) } else { Ok(()) }
    }

    /// Returns the converted value, or `None` if `view` leaves it unchanged.
    fn walk(&mut self, state: &State<'_, '_>, value: &Value, view: View, depth: usize) -> Result<Option<Value>, Error> {
        if depth > MAX_DEPTH {
            return Err(invalid(format!("a value's nesting goes past the depth limit of {MAX_DEPTH} levels")));
        }
        self.depth = self.depth.max(depth);
        self.add(NODE_SIZE)?;
        let is_text = matches!(view, View::Text | View::Markup);
        Ok(match value.kind() {
            ValueKind::String => {
                let text = value.as_str().unwrap_or_default();
                let is_filled = matches!(view, View::Filled | View::Typed | View::Text);
                let filled = if is_filled {
                    self.placeholders.fill(text).map_err(|fault| invalid(fault.message))?
                } else {
                    None
                };
                let length = filled.as_deref().unwrap_or(text).len();
                self.longest_text = self.longest_text.max(length);
                self.produced += filled.as_ref().map_or(0, String::len);
                self.add(length.max(text.len()))?;
                filled.map(Value::from)
            }
            ValueKind::Undefined if is_text => check_defined(state, value).map(|()| None)?,
            ValueKind::None if is_text => Some(Value::from_dyn_object(self.null.get_or_insert_default().clone())),
            ValueKind::Bool if is_text => Some(Spelled::plainly(value)),
            ValueKind::Bool | ValueKind::Number if view == View::Ordered => Some(Spelled::plainly(value)),
            ValueKind::Plain => {
                let spelled = value.downcast_object_ref::<Spelled>();
                self.has_spellings |= spelled.is_some();
                self.add(spelled.map_or(0, |spelled| spelled.spelling.len()))?;
                if let Some(Json(output)) = value.downcast_object_ref() {
                    self.add(output.size)?;
                    output.text.as_ref().err().filter(|_| is_text).map_or(Ok(()), |why| Err(invalid(*why)))?;
                }
                spelled.filter(|_| view == View::Typed).map(|spelled| spelled.value.clone())
            }
            ValueKind::Seq | ValueKind::Iterable => {
                let changed = self.walk_all(state, || value.try_iter(), view, depth)?;
                // A `groupby` group has named items, which a plain list would lose.
                let is_list = value.downcast_object_ref::<Vec<Value>>().is_some();
                let changed = changed.filter(|_| is_list || value.is_tuple() || value.kind() == ValueKind::Iterable);
                changed.map(|items| if value.is_tuple() { Tuple::new(items).into() } else { items.into() })
            }
            ValueKind::Map => {
                if depth > 0 {
                    check_storable(value)?;
                }
                let pairs = || value.as_object().and_then(|map| map.try_iter_pairs()).into_iter().flatten();
                let changed = self.walk_all(state, || Ok(pairs().flat_map(<[Value; 2]>::from)), view, depth)?;
                changed.map(|flat| {
                    let pairs = flat.as_chunks::<2>().0.iter().cloned();
                    match value.is_kwargs() {
                        true => pairs.map(|[key, value]| (key.to_string(), value)).collect::<Kwargs>().into(),
                        false => Value::from_object(pairs.map(<(Value, Value)>::from).collect::<BTreeMap<_, _>>()),
                    }
                })
            }
            _ => None,
        })
    }

    /// Returns all the items if any changed, or else `None`.
    fn walk_all<I: Iterator<Item = Value>>(
        &mut self,
        state: &State<'_, '_>,
        items: impl Fn() -> Result<I, Error>,
        view: View,
        depth: usize,
    ) -> Result<Option<Vec<Value>>, Error> {
        let mut all: Option<Vec<Value>> = None;
        for (index, item) in items()?.enumerate() {
            match (self.walk(state, &item, view, depth + 1)?, &mut all) {
                (changed, Some(all)) => all.push(changed.unwrap_or(item)),
                (Some(changed), None) => all = Some(items()?.take(index).chain([changed]).collect()),
                (None, None) => {}
            }
        }
        self.produced += all.as_ref().map_or(0, |all| all.len() * 2 * NODE_SIZE);
        Ok(all)
    }

    fn add(&mut self, bytes: usize) -> Result<(), Error> {
        self.size += bytes;
        check_size(self.size)
    }
}

/// Collects a lazy sequence. Nested lazy sequences can take unbounded time to yield one item.
pub(super) fn materialize(state: &State<'_, '_>, value: Value) -> Result<Value, Error> {
    if value.kind() != ValueKind::Iterable {
        return Ok(value);
    }
    let items = value.try_iter()?.checked().take(MAX_BYTES / NODE_SIZE + 1);
    check_size(value.len().unwrap_or_default().saturating_mul(NODE_SIZE))?;
    let items = items.collect::<Result<Vec<_>, _>>()?;
    check_size(items.len() * NODE_SIZE)?;
    charge_producing(state, items.len() * NODE_SIZE).map(|()| items.into())
}

/// A mutable value could later be made to contain itself, or to nest to any depth.
pub(super) fn check_storable(value: &Value) -> Result<(), Error> {
    match is_mutable(value) {
        true => Err(invalid("a namespace, a loop or a module cannot be stored in another value")),
        false => Ok(()),
    }
}

fn is_mutable(value: &Value) -> bool {
    let is_data = value.downcast_object_ref::<BTreeMap<Value, Value>>().is_some() || value.is_kwargs();
    let is_a_macro = || value.as_object().is_some_and(|object| object.type_name().ends_with("::Macro"));
    value.kind() == ValueKind::Map && !is_data && !is_a_macro()
}

/// Calls MiniJinja's `string` filter because its error names the undefined value.
pub(super) fn check_defined(state: &State<'_, '_>, value: &Value) -> Result<(), Error> {
    if value.is_undefined() { minijinja::filters::string(state, value).map(drop) } else { Ok(()) }
}

pub(super) fn check_size(bytes: usize) -> Result<(), Error> {
    if bytes > MAX_BYTES { Err(invalid(TOO_LARGE)) } else { Ok(()) }
}

pub(super) fn charge_reading(state: &State<'_, '_>, bytes: usize) -> Result<(), Error> {
    charge(state, bytes / BYTES_READ)
}

pub(super) fn charge_producing(state: &State<'_, '_>, bytes: usize) -> Result<(), Error> {
    charge(state, bytes / BYTES_PRODUCED)
}

fn charge(state: &State<'_, '_>, steps: usize) -> Result<(), Error> {
    state.consume_fuel(steps as u64)
}
