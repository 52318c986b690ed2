//! `landfall app scale`, `limits`, `placement` and `restart`. Without values, the first three show the settings.

use std::str::FromStr;

use landfall_engine::{AppChange, Cpu, Fault, Faults, Limit, Memory};

use super::{AppRolloutArgs, Context, EarlyExit};
use crate::args::{OrNone, Pair, Range};
use crate::exit::Exit;
use crate::output::Output;

#[derive(clap::Args)]
pub(crate) struct Scale {
    /// The app's name
    name: String,
    /// Replicas of a process type, like web=3, or web=2..10 to autoscale
    #[arg(value_name = "TYPE=COUNT")]
    counts: Vec<Pair<Count>>,
    /// The share of its CPU limit that an autoscaled pod should use [default: as before, or 70]
    #[arg(long, value_name = "PERCENT", requires = "counts")]
    cpu_target: Option<u32>,
    /// End the autoscaling of the types that get one count
    #[arg(long, requires = "counts")]
    fixed: bool,
    #[command(flatten)]
    rollout: AppRolloutArgs,
}

#[derive(clap::Args)]
pub(crate) struct Limits {
    /// The app's name
    name: String,
    /// Memory per pod, like web=512MB or web=none
    #[arg(value_name = "TYPE=SIZE")]
    memory: Vec<Pair<OrNone<Memory>>>,
    /// CPU per pod, like web=0.5 or web=none; may be repeated
    #[arg(long, value_name = "TYPE=CORES", value_delimiter = ',')]
    cpu: Vec<Pair<OrNone<Cpu>>>,
    #[command(flatten)]
    rollout: AppRolloutArgs,
}

#[derive(clap::Args)]
pub(crate) struct Placement {
    /// The app's name
    name: String,
    /// A node label to require, like disk=ssd; disk- removes it
    #[arg(value_name = "KEY=VALUE")]
    labels: Vec<Label>,
    #[command(flatten)]
    rollout: AppRolloutArgs,
}

#[derive(clap::Args)]
pub(crate) struct Restart {
    /// The app's name
    name: String,
    /// The process types to restart [default: all]
    #[arg(value_name = "TYPE")]
    types: Vec<String>,
    #[command(flatten)]
    rollout: AppRolloutArgs,
}

#[derive(Clone, Copy)]
enum Count {
    One(u32),
    Between(Range),
}

#[derive(Clone)]
struct Label(String, Option<String>);

impl FromStr for Count {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // Rejected because other tools read +1 as "one more".
        let count = text.parse().ok().filter(|_| !text.starts_with('+'));
        let count = count.map(Self::One).or_else(|| text.parse().ok().map(Self::Between));
        count.ok_or("a count is a whole number from 0 up, like web=3, or a range, like web=2..10")
    }
}

impl FromStr for Label {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (text.split_once('='), text.strip_suffix('-')) {
            (Some((key, value)), _) => Ok(Self(key.to_owned(), Some(value.to_owned()))),
            (None, Some(key)) => Ok(Self(key.to_owned(), None)),
            (None, None) => Err("write KEY=VALUE to require a label, or KEY- to remove it"),
        }
    }
}

impl Scale {
    pub(super) async fn run(&self, app: Context<'_>) -> Result<Exit, EarlyExit> {
        if self.counts.is_empty() {
            return app.show(&self.name, Output::process_types).await;
        }
        let scale = |count: Count| match count {
            Count::One(count) if self.fixed => landfall_engine::Scale::Fixed(count),
            Count::One(count) => landfall_engine::Scale::Count(count),
            Count::Between(Range(min, max)) => landfall_engine::Scale::Between(min, max, self.cpu_target),
        };
        if self.cpu_target.is_some() && self.counts.iter().all(|it| matches!(it.1, Count::One(_))) {
            let fault = Fault::new("--cpu-target needs a range").with_hint("write it like web=2..10");
            return Err(Faults::from(fault).into());
        }
        let change = AppChange::scale_to(self.counts.iter().map(|Pair(kind, count)| (kind.clone(), scale(*count))));
        app.change(&self.name, change, &self.rollout).await
    }
}

impl Limits {
    pub(super) async fn run(&self, app: Context<'_>) -> Result<Exit, EarlyExit> {
        if self.memory.is_empty() && self.cpu.is_empty() {
            return app.show(&self.name, Output::process_types).await;
        }
        let memory = self.memory.iter().map(|Pair(kind, memory)| (kind.clone(), Limit::Memory(memory.0)));
        let cpu = self.cpu.iter().map(|Pair(kind, cpu)| (kind.clone(), Limit::Cpu(cpu.0)));
        app.change(&self.name, AppChange::limits(memory.chain(cpu)), &self.rollout).await
    }
}

impl Placement {
    pub(super) async fn run(&self, app: Context<'_>) -> Result<Exit, EarlyExit> {
        if self.labels.is_empty() {
            return app.show(&self.name, Output::placement).await;
        }
        let labels = self.labels.iter().map(|Label(key, value)| (key.clone(), value.clone()));
        app.change(&self.name, AppChange::placement(labels), &self.rollout).await
    }
}

impl Restart {
    pub(super) async fn run(&self, app: Context<'_>) -> Result<Exit, EarlyExit> {
        app.change(&self.name, AppChange::restart(self.types.clone()), &self.rollout).await
    }
}
