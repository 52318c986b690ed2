//! Concurrency limits and retention periods.

use std::num::NonZeroU32;
use std::str::FromStr;
use std::time::Duration;

use landfall_engine::{Cpu, InvalidValue, Memory};
use serde::Deserialize;

use crate::validation::{Parsed, Span};

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Limits {
    pub(crate) running: NonZeroU32,
    pub(crate) running_per_user: NonZeroU32,
    pub(crate) queued_per_user: NonZeroU32,
    pub(crate) cpu_per_user: Option<Parsed<Cpu>>,
    pub(crate) memory_per_user: Option<Parsed<Memory>>,
    pub(crate) gpu_per_user: Option<u32>,
    /// This and the next two apply per replica.
    pub(crate) streams: NonZeroU32,
    pub(crate) streams_per_user: NonZeroU32,
    pub(crate) requests_per_second: NonZeroU32,
    pub(crate) log_size: Parsed<LogSize>,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Retention {
    pub(crate) records: Parsed<Age>,
    pub(crate) logs: Parsed<Age>,
    pub(crate) files: Parsed<Age>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct LogSize(pub(crate) u32);

/// The unit is required: a `30` meant as days would delete every record.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Age(pub(crate) Duration);

impl FromStr for Age {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        match text.trim().parse::<u64>() {
            Ok(number) => Err(InvalidValue::new(format!("needs a unit, like {number}d or {number}h"))),
            Err(_) => text.parse().map(|Span(age)| Self(age)),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        let count = |count| NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN);
        Self {
            running: count(100),
            running_per_user: count(10),
            queued_per_user: count(1000),
            cpu_per_user: None,
            memory_per_user: None,
            gpu_per_user: None,
            streams: count(500),
            streams_per_user: count(32),
            requests_per_second: count(200),
            log_size: Parsed(LogSize(10 << 20)),
        }
    }
}

impl Default for Retention {
    fn default() -> Self {
        let month = Parsed(Age(Duration::from_secs(30 * 86_400)));
        Self { records: month, logs: month, files: month }
    }
}

impl FromStr for LogSize {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
        let units = [("", 0), ("k", 10), ("m", 20), ("g", 30)];
        let unit = unit.trim().to_lowercase();
        let bits = units.into_iter().find(|(name, _)| matches!(unit.strip_prefix(name), Some("" | "b" | "i" | "ib")));
        let bytes = number.parse::<u32>().ok().zip(bits).and_then(|(number, (_, bits))| number.checked_mul(1 << bits));
        bytes
            .filter(|bytes| (4 << 10..=1 << 30).contains(bytes))
            .map(Self)
            .ok_or("must be from 4KB to 1GB, written like 10MB")
    }
}
