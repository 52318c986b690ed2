//! What a workload counts against its user's limits.

use landfall_engine::{Cpu, Memory};
use serde::Deserialize;

use super::Limits;
use crate::validation::{FieldError, Parsed};

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Resources {
    pub(crate) cpu: Option<Parsed<Cpu>>,
    pub(crate) memory: Option<Parsed<Memory>>,
    pub(crate) gpu: Option<u32>,
}

/// Millicores, bytes and GPUs.
pub(crate) type Amounts = [i64; 3];

/// For each amount: its field, its unit in messages, and that unit's size.
const UNITS: [(&str, &str, f64); 3] =
    [("cpu", "CPUs", 1e3), ("memory", "GB of memory", (1 << 30) as f64), ("gpu", "GPUs", 1.0)];

impl Resources {
    pub(crate) fn amounts(self) -> Amounts {
        self.stated().map(Option::unwrap_or_default)
    }

    fn stated(self) -> [Option<i64>; 3] {
        [
            self.cpu.map(|cpu| cpu.0.millicores() as i64),
            self.memory.map(|it| it.0.bytes() as i64),
            self.gpu.map(i64::from),
        ]
    }

    /// What is not stated would escape its limit, and what exceeds it could never start.
    pub(super) fn field_errors(self, limits: &Limits) -> Vec<FieldError> {
        let stated = Self { gpu: self.gpu.or(Some(0)), ..self }.stated().into_iter().zip(limits.per_user().stated());
        let errors = stated.zip(UNITS).filter_map(|((own, limit), (field, ..))| match (own, limit?) {
            (None, _) => Some(FieldError::new(field, format!("must be set, since limits.{field}PerUser is"))),
            (Some(own), limit) => {
                (own > limit).then(|| FieldError::new(field, format!("is above limits.{field}PerUser")))
            }
        });
        errors.collect()
    }
}

impl Limits {
    /// Why a user who has `used` cannot have `needed` as well.
    pub(crate) fn shortage(&self, used: Amounts, needed: Amounts) -> Option<String> {
        self.per_user().stated().into_iter().zip(UNITS).enumerate().find_map(|(index, (limit, (_, unit, size)))| {
            let limit =
                limit.filter(|limit| needed[index] > 0 && used[index].saturating_add(needed[index]) > *limit)?;
            let [needed, used, limit] =
                [needed[index], used[index], limit].map(|it| (it as f64 / size * 1e3).round() / 1e3);
            Some(format!("it needs {needed} of your {limit} {unit}, and you are using {used}"))
        })
    }

    fn per_user(&self) -> Resources {
        Resources { cpu: self.cpu_per_user, memory: self.memory_per_user, gpu: self.gpu_per_user }
    }
}
