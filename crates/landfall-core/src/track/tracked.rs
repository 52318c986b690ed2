//! One object that an operation follows.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::logs::Logs;
use super::patience::{PatienceInputs, Timers};
use super::policy::Policy;
use super::report::{self, Action, Report};
use crate::duration;
use crate::fault::Fault;
use crate::gate::Exit;
use crate::job::{is_complete, is_daemon_job, is_job};
use crate::judge::{self, Cache, Case, Context, Finding, Judgement, LogSource, Memory, STOPPED, Weight, Write};
use crate::object::{Object, ObjectRef};
use crate::resource::Resource;
use crate::rules::Rule;
use crate::status::{CauseCode, Explanation, Outlook, State};

/// How long a Job or a custom resource may pause others' patience. It may run for hours, and they may not depend on it.
const MAX_JOB_STARTUP: Duration = Duration::from_secs(120);

/// How long a container without a readiness probe must stay up, unless the user says otherwise.
const DEFAULT_SOAK: Duration = Duration::from_secs(5);

/// An object to follow.
#[derive(Clone, Debug)]
pub struct Target {
    /// The object as it is wanted, or as it was found.
    pub object: Object,
    pub resource: Resource,
    pub is_waited_for: bool,
    /// Whether it is watched even if its kind has no state to wait for, so that its deletion is seen.
    pub is_always_watched: bool,
    /// Whether it has landed as soon as it runs.
    pub until_running: bool,
    /// For the Job of a `run`, the container whose exit is the Job's result.
    pub command: Option<String>,
    /// The rule for its kind, or the error in the rule in its CRD.
    pub rule: Result<Option<Arc<Rule>>, Fault>,
}

impl Target {
    /// A target that is waited for, unless `policy` or its annotation says otherwise.
    pub fn new(object: Object, mut resource: Resource, policy: &Policy) -> Self {
        let is_waited_for = policy.for_object(&object).0.waits;
        let rule = policy.rules.find(object.group_kind(), resource.rule.as_ref());
        if let Ok(Some(rule)) = &rule {
            resource.declares_status = !rule.ignores_status;
        }
        let until_running = policy.until_running;
        Self { object, resource, is_waited_for, is_always_watched: false, until_running, command: None, rule }
    }

    /// Whether it is a custom resource whose operator may create pods in its namespace.
    pub(super) fn has_an_operator(&self) -> bool {
        let object = &self.object;
        crate::object::is_custom_group(object.group())
            && self.resource.declares_status
            && object.namespace().is_some()
            && !is_daemon_job(object)
    }

    pub fn may_have_pods(&self) -> bool {
        self.object.is_workload()
            || self.object.is_service()
            || is_daemon_job(&self.object)
            || self.has_an_operator()
            || self.object.group_kind() == ("batch", "CronJob")
    }

    /// Whether the object's state can change after it is stored.
    pub(super) fn is_judged(&self) -> bool {
        let (group, kind) = self.object.group_kind();
        let is_ready_at_once = match (group, kind) {
            ("", "Service") => self.object.at("spec.type").text() != "LoadBalancer",
            other => matches!(other, ("", "Namespace") | ("batch", "CronJob")),
        };
        let has_rule =
            judge::has_rule(group, kind) || crate::object::is_custom_group(group) && self.resource.declares_status;
        self.is_waited_for && has_rule && !is_ready_at_once
    }
}

/// How far the operation has got with an object.
#[derive(Debug)]
pub(super) enum Status {
    Queued,
    /// The existing object of that name is being deleted.
    Deleting,
    Blocked(Box<Finding>),
    /// A Job that has succeeded earlier, and is gone.
    Done,
    /// Written or found, and followed since this time.
    Followed(Timestamp),
}

#[derive(Debug)]
pub struct Tracked {
    pub(super) reference: ObjectRef,
    pub(super) status: Status,
    pub(super) action: Option<Action>,
    pub(super) write: Option<Write>,
    /// The last known version, kept after a deletion.
    pub(super) latest: Option<Object>,
    pub(super) is_gone: bool,
    pub(super) missed_deletion: bool,
    pub(super) is_waited_for: bool,
    /// Whether it has ever been seen to run, or to have landed.
    has_started: bool,
    pub(super) judgement: Judgement,
    pub(super) timers: Timers,
    pub(super) outlooks: Vec<Outlook>,
    pub(super) failed_at: Option<Timestamp>,
    pub(super) succeeded_at: Option<Timestamp>,
    pub report: Report,
    pub(super) log_sources: Vec<LogSource>,
    /// Every log that one of its causes has ever pointed to.
    pub(super) log_keys: std::collections::HashSet<super::logs::Key>,
    /// What is wrong between it and other objects.
    pub(super) reference_findings: Vec<Finding>,
    pub(super) reference_notes: Vec<String>,
    /// Whether it has landed, apart from those findings.
    pub(super) has_landed_alone: bool,
    declares_status: bool,
    command: Option<String>,
    rule: Result<Option<Arc<Rule>>, Fault>,
    policy: Policy,
    policy_notes: Vec<String>,
    pub(super) memory: Memory,
    was_coming_up: bool,
    has_come_up: bool,
}

impl Tracked {
    pub(super) fn new(target: &Target, latest: Option<Object>, policy: &Policy) -> Self {
        let reference = target.object.reference();
        let (mut policy, errors) = policy.for_object(&target.object);
        policy.until_running = target.until_running;
        Self {
            report: Report {
                object: reference.clone(),
                state: State::Missing,
                causes: Vec::new(),
                action: None,
                replicas: None,
                summary: NOT_APPLIED.to_owned(),
                notes: Vec::new(),
                nodes: Vec::new(),
                pod: None,
                explanation: None,
            },
            reference,
            status: Status::Queued,
            action: None,
            write: None,
            latest,
            is_gone: false,
            missed_deletion: false,
            is_waited_for: target.is_waited_for,
            judgement: Judgement { state: State::Missing, summary: NOT_APPLIED.to_owned(), ..Judgement::default() },
            timers: Timers::default(),
            outlooks: Vec::new(),
            failed_at: None,
            succeeded_at: None,
            log_sources: Vec::new(),
            log_keys: Default::default(),
            reference_findings: Vec::new(),
            reference_notes: Vec::new(),
            has_landed_alone: false,
            declares_status: target.resource.declares_status,
            command: target.command.clone(),
            rule: target.rule.clone(),
            has_started: false,
            policy,
            policy_notes: errors
                .iter()
                .map(|(key, error)| format!("the annotation {key} is ignored: {error}"))
                .collect(),
            memory: Memory::default(),
            was_coming_up: false,
            has_come_up: false,
        }
    }

    pub fn is_followed(&self) -> bool {
        matches!(self.status, Status::Followed(_)) && self.is_waited_for
    }

    pub fn is_queued(&self) -> bool {
        matches!(self.status, Status::Queued)
    }

    /// The object as it was last seen, unless it is gone or was never created.
    pub fn live(&self) -> Option<&Object> {
        self.latest.as_ref().filter(|_| !self.is_gone)
    }

    /// Whether it has been written, or needs no write.
    pub fn is_written(&self) -> bool {
        matches!(self.status, Status::Followed(_) | Status::Done)
    }

    /// Whether it is written and, if it is waited for, has run or landed.
    pub fn has_started(&self) -> bool {
        self.is_written() && (self.has_started || !self.is_followed())
    }

    pub fn is_reported_running(&self) -> bool {
        self.judgement.is_reported_running
    }

    /// How the command of a `run` exited.
    pub fn exit(&self) -> Option<Exit> {
        self.judgement.exit
    }

    /// The Job's pod that was deleted or evicted while it ran, and the cluster's reason.
    pub fn interruption(&self) -> Option<(Option<&str>, &str)> {
        self.judgement.interruption.as_ref().map(|stop| (stop.pod.as_deref(), stop.detail.as_str()))
    }

    /// Whether this tracker saw the deletion of the Job's pod begin, so that no earlier observer has better evidence.
    pub fn saw_pod_deletion(&self) -> bool {
        self.judgement.saw_pod_deletion
    }

    /// The pods of earlier revisions that block the rollout of a StatefulSet that the operation has written.
    pub fn stuck_pods(&self) -> &[Object] {
        if self.write.is_some() { &self.judgement.stuck_pods } else { &[] }
    }

    /// The value for [`STOPPED`], if it is a Job that is `Complete` although it was stopped, and lacks the annotation.
    pub fn unannotated_stop(&self) -> Option<String> {
        let is_unmarked = |job: &&Object| is_job(job) && is_complete(job) && job.annotation(STOPPED).is_none();
        self.live().filter(is_unmarked).filter(|_| self.judgement.state == State::Failed)?;
        Some(self.judgement.findings.first()?.line())
    }

    /// Runs the judge. Returns whether a workload that was coming up has just landed for the first time.
    pub(super) fn judge(&mut self, cache: &Cache, context: Context) -> bool {
        let plain = |state, summary: &str| Judgement { state, summary: summary.to_owned(), ..Judgement::default() };
        let unwritten = match self.live() {
            None => State::Missing,
            Some(object) if object.is_terminating() => State::Terminating,
            Some(_) => State::NotApplied,
        };
        self.judgement = match (&self.status, self.latest.as_ref()) {
            (Status::Queued, _) if unwritten == State::NotApplied => plain(unwritten, ""),
            (Status::Queued, _) => plain(unwritten, NOT_APPLIED),
            (Status::Deleting, _) => plain(State::Terminating, "being deleted"),
            (Status::Blocked(finding), _) => Judgement { findings: vec![(**finding).clone()], ..plain(unwritten, "") },
            (Status::Done, _) => plain(State::Succeeded, "earlier, and removed since; --rerun runs it again"),
            (Status::Followed(_), None) => plain(State::Missing, "not found"),
            (Status::Followed(since), Some(object)) => {
                let mut judgement = judge::judge(Case {
                    object,
                    is_gone: self.is_gone,
                    missed_deletion: self.missed_deletion,
                    write: self.write.as_ref(),
                    declares_status: self.declares_status,
                    rule: self.rule.as_ref().map(Option::as_deref),
                    command: self.command.as_deref(),
                    since: *since,
                    soak: self.policy.soak.unwrap_or(DEFAULT_SOAK),
                    is_soak_explicit: self.policy.soak.is_some(),
                    until_running: self.policy.until_running,
                    cache,
                    context,
                    memory: &mut self.memory,
                    judgement: Judgement::default(),
                });
                // An old success must not read as if the operation had run the Job.
                let ended = object.at("status.completionTime").time();
                if let Some(ended) = ended.filter(|time| *time <= context.began && is_job(object))
                    && (self.action, judgement.state) == (Some(Action::Unchanged), State::Succeeded)
                {
                    judgement.summary = format!("earlier, at {ended}, and not run now; --rerun runs it again");
                }
                let is_skipped = !self.is_waited_for && !judgement.state.has_landed();
                if is_skipped { plain(State::Progressing, "not waited for") } else { judgement }
            }
        };
        let has_landed = self.judgement.state.has_landed();
        self.succeeded_at =
            (self.judgement.state == State::Succeeded).then(|| self.succeeded_at.unwrap_or(context.now));
        self.has_started |= self.judgement.has_started;
        let comes_up = has_landed && self.was_coming_up && !self.has_come_up && self.coming_up_until().is_some();
        self.was_coming_up |= self.is_followed() && !has_landed;
        self.has_come_up |= comes_up;
        self.has_landed_alone = has_landed;
        self.add_references();
        comes_up
    }

    fn add_references(&mut self) {
        let judgement = &mut self.judgement;
        judgement.notes.extend(self.reference_notes.iter().cloned());
        if self.reference_findings.is_empty() || matches!(judgement.state, State::Terminating | State::Missing) {
            return;
        }
        // Its controller's complaint about the same missing object would only repeat the finding.
        if !matches!(self.reference.kind.as_str(), "Service" | "Deployment" | "StatefulSet" | "DaemonSet") {
            judgement.findings.retain(|finding| finding.weight == Weight::Final);
        }
        judgement.findings.extend(self.reference_findings.iter().cloned());
        if judgement.state != State::Failed {
            judgement.state = State::Degraded;
        }
    }

    /// Until when this object may pause the patience for others' crashes, if its kind can.
    pub(super) fn coming_up_until(&self) -> Option<Timestamp> {
        let (Status::Followed(since), Some(object)) = (&self.status, &self.latest) else { return None };
        if is_job(object) || crate::object::is_custom_group(object.group()) {
            Some(duration::after(*since, MAX_JOB_STARTUP))
        } else {
            object.is_workload().then_some(Timestamp::MAX)
        }
    }

    /// Whether it is still starting, with no exit or missing config of its own. Others may crash until it is up.
    pub fn is_coming_up(&self, now: Timestamp) -> bool {
        let is_own_problem = |finding: &Finding| {
            matches!(finding.code, CauseCode::MissingConfig | CauseCode::BrokenReference)
                || finding.exit_code.is_some()
                || finding.weight == Weight::Final
        };
        matches!(self.judgement.state, State::Progressing | State::Degraded)
            && self.is_followed()
            && !self.has_landed_alone
            && self.failed_at.is_none()
            && self.coming_up_until().is_some_and(|end| now < end)
            && !self.judgement.findings.iter().any(is_own_problem)
    }

    /// Returns whether any outlook has changed.
    pub(super) fn weigh(&mut self, inputs: &PatienceInputs<'_>) -> bool {
        let outlooks = self.timers.weigh(&self.judgement.findings, &self.policy, inputs);
        let has_ended = outlooks.contains(&Outlook::Spent) || self.judgement.is_result_lost;
        self.failed_at = has_ended.then(|| self.failed_at.unwrap_or(inputs.context.now));
        std::mem::replace(&mut self.outlooks, outlooks) != self.outlooks
    }

    /// Returns whether the report has changed.
    pub(super) fn update_report(&mut self, logs: &Logs) -> bool {
        let Judgement { state, summary, replicas, findings, notes, nodes, pods, .. } = &self.judgement;
        let causes =
            report::causes(&self.reference, findings.iter().zip(&self.outlooks), *pods, logs, self.policy.has_cli);
        self.log_sources = causes.iter().filter_map(|(_, source)| source.clone()).collect();
        self.log_keys.extend(self.log_sources.iter().map(super::logs::key));
        let is_leaving =
            matches!(self.status, Status::Followed(_)) && matches!(state, State::Terminating | State::Missing);
        let report = Report {
            object: self.reference.clone(),
            state: if self.failed_at.is_some() && !is_leaving { State::Failed } else { *state },
            causes: causes.into_iter().map(|(cause, _)| cause).collect(),
            action: self.action,
            replicas: *replicas,
            summary: summary.clone(),
            notes: [notes.as_slice(), &self.policy_notes].concat(),
            nodes: nodes.clone(),
            pod: self.judgement.main_pod.clone(),
            explanation: self.policy.explains.then(|| self.explanation()),
        };
        std::mem::replace(&mut self.report, report) != self.report
    }

    fn explanation(&self) -> Explanation {
        let (group, kind) = (self.reference.group(), self.reference.kind.as_str());
        let rule = match &self.rule {
            Ok(Some(rule)) => format!("{}, which says that the kind writes no status", rule.name()),
            _ if judge::has_rule(group, kind) || self.latest.as_ref().is_some_and(is_daemon_job) => {
                format!("Landfall's own rule for {kind}")
            }
            _ => "none: an object of this kind is ready once it is stored".to_owned(),
        };
        self.judgement.explanation.clone().unwrap_or(Explanation { rule, fields: Vec::new() })
    }

    /// When to judge or weigh it again even without a watch event.
    pub(super) fn next_wake(&self) -> Option<Timestamp> {
        let expiries = self.outlooks.iter().filter_map(|outlook| match outlook {
            Outlook::Timed { until } => Some(crate::serialized::timestamp(*until)),
            _ => None,
        });
        expiries.chain(self.judgement.wake).min()
    }
}

const NOT_APPLIED: &str = "not applied";
