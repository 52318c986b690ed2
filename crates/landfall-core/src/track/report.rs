//! The report on one object, and how findings become its causes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use super::logs::Logs;
use crate::judge::{Finding, LogSource, MainPod, Weight};
use crate::object::ObjectRef;
use crate::secrets::{SecretValues, mask_cause};
use crate::status::{Cause, Explanation, NodeResult, Outlook, Replicas, State};
use crate::wording::listed;

/// What an operation did to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Action {
    /// It created the object.
    Created,
    /// It changed the object.
    Changed,
    /// It deleted the object and created it again.
    Replaced,
    /// It ran the Job again.
    Rerun,
    /// It restarted the workload's pods, since their config changed.
    Restarted,
    /// The object was already as the input describes it.
    Unchanged,
    /// It sent a write, and got no response.
    Unconfirmed,
}

impl fmt::Display for Action {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// The state of one object, and the reasons for it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The object.
    pub object: ObjectRef,
    /// Its state.
    pub state: State,
    /// What is wrong with it, the most severe first.
    pub causes: Vec<Cause>,
    /// What the operation did to it, if anything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    /// Its pod counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<Replicas>,
    /// A short description of the state; may be empty.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub summary: String,
    /// Remarks that are not problems.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// A DaemonJob's nodes, as far as its status lists them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<NodeResult>,
    /// Where it runs, if the wait was only until it is running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<MainPod>,
    /// Which rule and which fields decided, if that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explanation: Option<Explanation>,
}

/// Masks Secrets' values in all of a report's text that came from the cluster.
pub fn mask_report(report: &mut Report, secret_values: &SecretValues) {
    report.causes.iter_mut().for_each(|cause| mask_cause(cause, secret_values));
    for node in &mut report.nodes {
        node.causes.iter_mut().for_each(|cause| mask_cause(cause, secret_values));
        node.log.iter_mut().for_each(|line| secret_values.mask_output(line));
    }
    let own = report.notes.iter_mut().chain([&mut report.summary]);
    let fields = report.explanation.iter_mut().flat_map(|explanation| &mut explanation.fields);
    own.chain(fields).for_each(|text| secret_values.mask(text));
}

/// Folds findings that read the same into one cause each, and names the log that goes with it.
pub(super) fn causes<'a>(
    object: &ObjectRef,
    findings: impl Iterator<Item = (&'a Finding, &'a Outlook)>,
    pods: u32,
    logs: &Logs,
    has_cli: bool,
) -> Vec<(Cause, Option<LogSource>)> {
    let mut groups: BTreeMap<_, Vec<(&Finding, &Outlook)>> = BTreeMap::new();
    for (finding, outlook) in findings {
        // A container's first exit and its third are worded differently, but are one cause.
        let wording = if finding.topic == "runs" { "" } else { finding.headline.as_str() };
        groups.entry((finding.code, &finding.container, wording)).or_default().push((finding, outlook));
    }
    let mut causes: Vec<_> =
        groups.into_values().filter_map(|group| cause(object, &group, pods, logs, has_cli)).collect();
    causes.sort_by_key(|(cause, _)| urgency(&cause.patience));
    causes
}

/// The cause of a finding that has no patience left.
pub(crate) fn final_cause(object: &ObjectRef, finding: &Finding) -> Option<Cause> {
    cause(object, &[(finding, &Outlook::Spent)], 0, &Logs::default(), true).map(|(cause, _)| cause)
}

fn cause(
    object: &ObjectRef,
    group: &[(&Finding, &Outlook)],
    pods: u32,
    logs: &Logs,
    has_cli: bool,
) -> Option<(Cause, Option<LogSource>)> {
    let runs = |finding: &Finding| if let Weight::Runs { ended, .. } = finding.weight { ended } else { 0 };
    let severity = |(finding, outlook): &&(&Finding, &Outlook)| (urgency(outlook), std::cmp::Reverse(runs(finding)));
    let (finding, outlook) = *group.iter().min_by_key(severity)?;
    let count = u32::try_from(group.len()).unwrap_or(u32::MAX);
    let mut facts = finding.facts.clone();
    if finding.pod.is_some() && pods > 1 && count <= pods {
        facts.push(format!("{count} of {pods} pods"));
        let nodes: BTreeSet<&str> = group.iter().filter_map(|(finding, _)| finding.node.as_deref()).collect();
        if nodes.len() > 1 && count < pods {
            facts.push(format!("on {}", listed(nodes)));
        }
    }
    let exception =
        finding.log.as_ref().filter(|_| finding.leads_with_exception).and_then(|source| logs.exception(source));
    let mut message = exception.unwrap_or(&finding.headline).to_owned();
    if !facts.is_empty() {
        message += &format!(" ({})", facts.join(", "));
    }
    if exception.is_some() {
        message += &format!("\n{}", finding.headline);
    }
    if !finding.detail.is_empty() {
        message += &format!("\n{}", finding.detail);
    }
    let cause = Cause {
        code: finding.code,
        object: object.clone(),
        message,
        pod: finding.pod.clone(),
        count: finding.pod.is_some().then_some(count),
        container: finding.container.clone(),
        node: finding.node.clone(),
        exit_code: finding.exit_code,
        log: finding.log.as_ref().map_or_else(|| finding.lines.clone(), |source| logs.lines(source)),
        hint: finding.cli_hint.clone().filter(|_| has_cli).or_else(|| finding.hint.clone()),
        patience: outlook.clone(),
    };
    Some((cause, finding.log.clone()))
}

fn urgency(outlook: &Outlook) -> (u8, i64) {
    match outlook {
        Outlook::Spent => (0, 0),
        Outlook::Counted { runs } => (1, i64::from(*runs)),
        Outlook::Timed { until } => (2, crate::serialized::timestamp(*until).as_millisecond()),
        Outlook::Paused { .. } => (3, 0),
        Outlook::Unlimited => (4, 0),
    }
}
