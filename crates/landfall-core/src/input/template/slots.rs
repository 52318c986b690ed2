//! The values that a template has written, and the stand-ins that keep their places in its text.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use minijinja::{Error, State};
use serde_json::Value;

use super::meter::{Meter, View, check_size};
use super::written::Written;
use super::{HOW_TO_FILL, NULL_AS_TEXT, invalid};
use crate::fault::Fault;
use crate::input::limits::MAX_BYTES;
use crate::input::scalar;

/// Private characters, which YAML takes anywhere and no change of case touches.
pub(super) const OPEN: char = '\u{10fff0}';
pub(super) const CLOSE: char = '\u{10fff1}';

/// Clones share the values.
#[derive(Clone, Debug)]
pub(in crate::input) struct Slots {
    /// It is made from all the input, so no value can hold a stand-in of its own making.
    start: String,
    /// Whether a value has the characters that stand-ins are made of, by chance.
    input_has_marks: bool,
    filled: Arc<Mutex<Filled>>,
}

#[derive(Debug, Default)]
struct Filled {
    values: Vec<Written>,
    bytes: usize,
}

impl Slots {
    pub(super) fn new(source: &str, values: &Value) -> Self {
        let mut hasher = DefaultHasher::new();
        (source, values).hash(&mut hasher);
        let input_has_marks = values.to_string().contains([OPEN, CLOSE]);
        Self { start: format!("{OPEN}{:020}", hasher.finish()), input_has_marks, filled: Arc::default() }
    }

    /// What goes into the template's text for this value.
    pub(super) fn stand_in_for(&self, state: &State<'_, '_>, value: &minijinja::Value) -> Result<String, Error> {
        if value.is_safe() || value.is_undefined() {
            return Ok(value.to_string());
        }
        if value
            .as_str()
            .is_some_and(|text| text.contains([OPEN, CLOSE]) && self.has_a_fragment(text) && !self.input_has_marks)
        {
            let why = "what a macro or a block has written cannot be taken apart so; pass it through | quote first";
            return Err(invalid(why));
        }
        let written = Written::of(&Meter::new(self).read(state, value.clone(), View::Filled)?)?;
        let mut filled = self.filled();
        filled.bytes += written.size;
        check_size(filled.bytes)?;
        filled.values.push(written);
        Ok(format!("{}{}{CLOSE}", self.start, filled.values.len() - 1))
    }

    /// The value of a scalar that is one stand-in and nothing else, and its size.
    pub(in crate::input) fn whole(&self, scalar: &str) -> Option<Result<(Value, usize), Fault>> {
        let index: usize = scalar.strip_prefix(&self.start)?.strip_suffix(CLOSE)?.parse().ok()?;
        let filled = self.filled();
        let Written { whole, size, .. } = filled.values.get(index)?;
        Some(whole.clone().map(|whole| (whole, *size)).ok_or_else(scalar::too_many_digits))
    }

    /// The text with its values, if it has a stand-in. It is cut short once it is past the size limit.
    pub(in crate::input) fn fill(&self, text: &str) -> Result<Option<String>, Fault> {
        // The search for one character is many times faster.
        let parts = text.find(OPEN).and_then(|_| text.split_once(&self.start));
        let Some((before, rest)) = parts else { return Ok(None) };
        let (filled, mut out) = (self.filled(), before.to_owned());
        let refusal =
            |why: &&str| Fault { hint: (*why == NULL_AS_TEXT).then(|| HOW_TO_FILL.into()), ..Fault::new(*why) };
        for piece in rest.split(&self.start) {
            let slot = piece
                .split_once(CLOSE)
                .and_then(|(index, after)| Some((filled.values.get(index.parse::<usize>().ok()?)?, after)));
            match slot {
                Some((written, after)) => out.extend([written.text.as_deref().map_err(refusal)?, after]),
                None => out.extend([&self.start, piece]),
            }
            if out.len() > MAX_BYTES {
                break;
            }
        }
        Ok(Some(out))
    }

    /// Whether a part of a stand-in is left over, as after a slice through one.
    fn has_a_fragment(&self, text: &str) -> bool {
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
