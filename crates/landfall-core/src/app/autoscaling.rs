//! A process type's HorizontalPodAutoscaler.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::objects::slug;
use super::{App, Count};
use crate::fault::Fault;
use crate::object::Object;

/// The range within which a process type's replicas follow its CPU use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Autoscaling {
    /// The fewest replicas.
    pub min: u32,
    /// The most replicas.
    pub max: u32,
    /// The share of its CPU limit that a pod should use on average, in percent.
    pub cpu_target: u32,
}

/// How many replicas a process type has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scale {
    /// This many. It is refused for a type that is autoscaled.
    Count(u32),
    /// This many, and no autoscaling.
    Fixed(u32),
    /// From the first count to the second, with this CPU target. By default the target stays, or is 70%.
    Between(u32, u32, Option<u32>),
}

impl App {
    /// Returns a description for the summary.
    pub(super) fn scale(&mut self, kind: &str, scale: Scale) -> Result<String, Fault> {
        let count = self.count(kind);
        let process = self.process(kind)?;
        let (count, text) = match (scale, process.autoscaling) {
            (Scale::Count(_), Some(Autoscaling { min, max, .. })) => {
                return Err(Fault::new(format!("{kind} is autoscaled between {min} and {max}"))
                    .with_hint(format!("{kind}=MIN..MAX changes the range, and --fixed ends the autoscaling")));
            }
            (Scale::Count(number) | Scale::Fixed(number), _) => {
                process.autoscaling = None;
                (Count::Wanted(number), number.to_string())
            }
            (Scale::Between(min, max, target), before) => {
                let cpu_target = target.or(before.map(|it| it.cpu_target)).unwrap_or(70);
                process.autoscaling = Some(Autoscaling { min, max, cpu_target });
                (count.within(min, max), format!("{min}..{max} at {cpu_target}% CPU"))
            }
        };
        self.counts.insert(kind.to_owned(), count);
        Ok(format!("{kind}={text}"))
    }

    pub(super) fn autoscalers(&self) -> impl Iterator<Item = Object> {
        self.settings.processes.iter().filter_map(|(kind, process)| {
            let (Autoscaling { min, max, cpu_target }, name) =
                (process.autoscaling?, format!("{}-{}", self.name, slug(kind)));
            let cpu = json!({"name": "cpu", "target": {"type": "Utilization", "averageUtilization": cpu_target}});
            let spec = json!({
                "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
                "minReplicas": min,
                "maxReplicas": max,
                "metrics": [{"type": "Resource", "resource": cpu}],
            });
            Some(self.object("autoscaling/v2", "HorizontalPodAutoscaler", &name, json!({"spec": spec})))
        })
    }

    pub(super) fn autoscaling_faults(&self) -> impl Iterator<Item = Fault> {
        let unmeasured = self.settings.processes.iter().filter(|(_, it)| it.autoscaling.is_some() && it.cpu.is_none());
        unmeasured.map(|(kind, _)| {
            Fault::new(format!("{kind} cannot be autoscaled without a CPU limit to measure against"))
                .with_hint(format!("set one with landfall app limits {} --cpu {kind}=0.5", self.name))
        })
    }
}
