//! Placeholders in a template's output, and the values that they stand for.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use minijinja::{Error, State};
use serde_json::Value;

use super::meter::{Meter, View, check_size};
use super::output::Output;
use super::{HOW_TO_FILL, NULL_AS_TEXT, invalid};
use crate::fault::Fault;
use crate::input::limits::MAX_BYTES;
use crate::input::scalar;

/// Private-use code points: YAML accepts them anywhere, and case conversion leaves them alone.
pub(super) const OPEN: char = '\u{10fff0}';
pub(super) const CLOSE: char = '\u{10fff1}';

/// Clones share the values.
#[derive(Clone, Debug)]
pub(in crate::input) struct Placeholders {
    /// Contains a hash of the template and its values, so that a value cannot forge a placeholder.
    start: String,
    /// Whether an input value happens to contain `OPEN` or `CLOSE`.
    input_has_delimiters: bool,
    filled: Arc<Mutex<Filled>>,
}

#[derive(Debug, Default)]
struct Filled {
    values: Vec<Output>,
    bytes: usize,
}

impl Placeholders {
    pub(super) fn new(source: &str, values: &Value) -> Self {
        let mut hasher = DefaultHasher::new();
        (source, values).hash(&mut hasher);
        let input_has_delimiters = values.to_string().contains([OPEN, CLOSE]);
        Self { start: format!("{OPEN}{:020}", hasher.finish()), input_has_delimiters, filled: Arc::default() }
    }

    /// Stores the value and returns its placeholder. Safe text, such as a macro's output, is returned as it is.
    pub(super) fn placeholder_for(&self, state: &State<'_, '_>, value: &minijinja::Value) -> Result<String, Error> {
        if value.is_safe() || value.is_undefined() {
            return Ok(value.to_string());
        }
        if value.as_str().is_some_and(|text| {
            text.contains([OPEN, CLOSE]) && self.has_partial_placeholder(text) && !self.input_has_delimiters
        }) {
            let why = "the output of a macro or a block cannot be taken apart like this; pass it through | quote first";
            return Err(invalid(why));
        }
        let output = Output::of(&Meter::new(self).read(state, value.clone(), View::Filled)?)?;
        let mut filled = self.filled();
        filled.bytes += output.size;
        check_size(filled.bytes)?;
        filled.values.push(output);
        Ok(format!("{}{}{CLOSE}", self.start, filled.values.len() - 1))
    }

    /// The typed value and its size, if the scalar is exactly one placeholder.
    pub(in crate::input) fn typed(&self, scalar: &str) -> Option<Result<(Value, usize), Fault>> {
        let index: usize = scalar.strip_prefix(&self.start)?.strip_suffix(CLOSE)?.parse().ok()?;
        let filled = self.filled();
        let Output { typed, size, .. } = filled.values.get(index)?;
        Some(typed.clone().map(|typed| (typed, *size)).ok_or_else(scalar::too_many_digits))
    }

    /// Replaces placeholders with their text, or returns `None` if there are none. Stops once past the size limit.
    pub(in crate::input) fn fill(&self, text: &str) -> Result<Option<String>, Fault> {
        // Searching for one character first is much faster.
        let parts = text.find(OPEN).and_then(|_| text.split_once(&self.start));
        let Some((before, rest)) = parts else { return Ok(None) };
        let (filled, mut out) = (self.filled(), before.to_owned());
        let to_fault =
            |why: &&str| Fault { hint: (*why == NULL_AS_TEXT).then(|| HOW_TO_FILL.into()), ..Fault::new(*why) };
        for piece in rest.split(&self.start) {
            let found = piece
                .split_once(CLOSE)
                .and_then(|(index, after)| Some((filled.values.get(index.parse::<usize>().ok()?)?, after)));
            match found {
                Some((output, after)) => out.extend([output.text.as_deref().map_err(to_fault)?, after]),
                None => out.extend([&self.start, piece]),
            }
            if out.len() > MAX_BYTES {
                break;
            }
        }
        Ok(Some(out))
    }

    /// Whether the text contains a partial placeholder, for example after slicing.
    fn has_partial_placeholder(&self, text: &str) -> bool {
        let is_whole = |rest: &str| {
            let index = rest.strip_prefix(&self.start[OPEN.len_utf8()..]).and_then(|rest| rest.split_once(CLOSE));
            index.is_some_and(|(index, _)| index.parse::<usize>().is_ok())
        };
        !text.split(OPEN).skip(1).all(is_whole) || text.matches(OPEN).count() != text.matches(CLOSE).count()
    }

    fn filled(&self) -> MutexGuard<'_, Filled> {
        self.filled.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
