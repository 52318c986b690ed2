//! Limits on the input of one operation.

use crate::fault::Fault;

/// The limit on the input, and separately on what its aliases and templates expand to.
pub const MAX_BYTES: usize = 64 << 20;
const MAX_OBJECTS: usize = 10_000;
/// A parsed value can take a hundred times the memory of its source text.
const MAX_VALUES: usize = 4_000_000;
pub(crate) const MAX_DEPTH: usize = 128;

/// Bytes charged per value on top of its text, so that the size limit also bounds memory.
pub(super) const NODE_SIZE: usize = 32;

const SPLIT_HINT: &str = "split the input into several operations";

/// What an operation's files have used so far.
#[derive(Clone, Default)]
pub(super) struct Budget {
    input: usize,
    expansion: usize,
    objects: usize,
    values: usize,
}

impl Budget {
    pub(super) fn is_spent(&self) -> bool {
        self.input > MAX_BYTES || self.expansion > MAX_BYTES || self.objects > MAX_OBJECTS || self.values > MAX_VALUES
    }

    /// An estimate of the memory that the parsed values use.
    pub(super) fn size(&self) -> usize {
        self.input + self.expansion + self.values * NODE_SIZE
    }

    pub(super) fn take_input(&mut self, bytes: usize) -> Result<(), Fault> {
        self.input = self.input.saturating_add(bytes);
        self.check("the input is larger than the size limit of 64 MiB", SPLIT_HINT)
    }

    pub(super) fn take_expansion(&mut self, bytes: usize) -> Result<(), Fault> {
        self.expansion = self.expansion.saturating_add(bytes);
        self.check(
            "aliases or templates expand past the size limit of 64 MiB",
            "use fewer aliases inside other aliases, or shorter loops",
        )
    }

    pub(super) fn take_object(&mut self) -> Result<(), Fault> {
        self.objects += 1;
        self.check("the input holds more than the limit of 10,000 objects", SPLIT_HINT)
    }

    pub(super) fn take_values(&mut self, count: usize) -> Result<(), Fault> {
        self.values = self.values.saturating_add(count);
        self.check("the input holds more than the limit of four million keys and values", SPLIT_HINT)
    }

    fn check(&self, message: &str, hint: &str) -> Result<(), Fault> {
        if self.is_spent() { Err(Fault::new(message).with_hint(hint)) } else { Ok(()) }
    }
}

pub(super) fn too_deep(line: u32) -> Fault {
    Fault::new(format!("nesting goes past the depth limit of {MAX_DEPTH} levels"))
        .with_hint("flatten the value, or store it as text")
        .on_line(line)
}
