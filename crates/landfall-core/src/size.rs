//! Memory and CPU amounts from user input.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::fault::InvalidValue;

/// Container runtimes cannot start a container with less.
const MIN_MEMORY: u64 = 4 << 20;

/// An amount of memory or storage. `512M`, `512MB`, `512m` and `512Mi` are all 512 × 2²⁰ bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Memory(u64);

/// An amount of CPU. `0.5` and `500m` are both half a core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cpu(u64);

impl Memory {
    pub(crate) fn of_bytes(bytes: u64) -> Self {
        Self(bytes)
    }

    /// The amount in bytes.
    pub fn bytes(self) -> u64 {
        self.0
    }
}

impl Cpu {
    /// The amount in thousandths of a core.
    pub fn millicores(self) -> u64 {
        self.0
    }
}

impl FromStr for Memory {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let (number, unit) = split(text);
        let unit = unit.to_lowercase();
        let power = ["k", "m", "g", "t"]
            .into_iter()
            .zip(1_u32..)
            .find_map(|(letter, power)| matches!(unit.strip_prefix(letter)?, "" | "b" | "i" | "ib").then_some(power));
        // Round to whole KiB, so that the API server stores the quantity exactly as it is sent.
        match power.and_then(|power| scaled(number, 1024_u64.pow(power - 1))?.checked_mul(1024)) {
            Some(bytes @ MIN_MEMORY..0x1000_0000_0000_0000) => Ok(Self(bytes)),
            Some(..MIN_MEMORY) => Err(InvalidValue::new(format!("{text:?} is too small; the least is 4MB"))),
            _ => Err(InvalidValue::new(format!("{text:?} is not a size; write it like 512MB or 1.5GB"))),
        }
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [("Pi", 50), ("Ti", 40), ("Gi", 30), ("Mi", 20)];
        let (unit, bits) = units.into_iter().find(|(_, bits)| self.0.trailing_zeros() >= *bits).unwrap_or(("Ki", 10));
        write!(formatter, "{}{unit}", self.0 >> bits)
    }
}

impl FromStr for Cpu {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let millicores = match split(text) {
            (number, "") => scaled(number, 1000),
            (number, "m") => number.parse().ok(),
            _ => None,
        };
        millicores.filter(|millicores| (1..1_000_000).contains(millicores)).map(Self).ok_or_else(|| {
            InvalidValue::new(format!(
                "{text:?} is not an amount of CPU; write cores like 2 or 0.5, or millicores like 250m"
            ))
        })
    }
}

impl fmt::Display for Cpu {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 % 1000 {
            0 => write!(formatter, "{}", self.0 / 1000),
            _ => write!(formatter, "{}m", self.0),
        }
    }
}

fn split(text: &str) -> (&str, &str) {
    let text = text.trim();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    (number, unit.trim_start())
}

/// A decimal number times `unit`, rounded down.
fn scaled(number: &str, unit: u64) -> Option<u64> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    (digits.checked_mul(unit.into())? / 10_u128.checked_pow(fraction.len().try_into().ok()?)?).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_read_as_people_mean_it() {
        let read = |text: &str| text.parse::<Memory>().map(|memory| memory.to_string()).ok();
        for text in ["512M", "512MB", "512m", "512Mi", "512mib", "512 MB", "0.5G", "524288k"] {
            assert_eq!(read(text).as_deref(), Some("512Mi"), "{text}");
        }
        assert_eq!([read("1024MB"), read("1.5g")], [Some("1Gi".to_owned()), Some("1536Mi".to_owned())]);
        for text in ["", "512", "M", "-1G", "0M", "1k", "1.2.3G", "1e3M", "512X", "99999999999999999999T", "5é"] {
            assert_eq!(read(text), None, "{text}");
        }
    }

    #[test]
    fn cpu_is_cores_or_thousandths() {
        let read = |text: &str| text.parse::<Cpu>().map(|cpu| cpu.to_string()).unwrap_or_default();
        assert_eq!(
            ["0.5", ".25", "2", "2000m", "0", "0.0001", "1M", "1.5m", "-1"].map(read),
            ["500m", "250m", "2", "2", "", "", "", "", ""]
        );
    }
}
