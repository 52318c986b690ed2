//! Examines the references between the followed objects: once, and again for as long as one is broken.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use landfall_core::references::{Examination, Member, Origin, Phase, Scope};
use landfall_core::track::{Tracked, Tracker};
use tokio::task::JoinSet;

use crate::references::examine;
use crate::session::Session;

/// No watch can tell that a port has opened.
const INTERVAL: Duration = Duration::from_secs(1);
const INTERVAL_WITHOUT_VERDICT: Duration = Duration::from_secs(10);

pub(super) struct References {
    session: Arc<Session>,
    /// `None` stands for the tracked objects, as they are at the time.
    scope: Option<Arc<Scope>>,
    task: JoinSet<(Timestamp, Examination)>,
    /// What the last examination was started on.
    started_on: Option<(Phase, u64)>,
    /// When the last one that has ended began.
    examined_at: Option<Timestamp>,
    has_findings: bool,
    needs_pods: bool,
}

impl References {
    pub(super) fn new(session: &Arc<Session>, scope: Option<Scope>) -> Self {
        let (session, scope, task) = (session.clone(), scope.map(Arc::new), JoinSet::new());
        Self { session, scope, task, started_on: None, examined_at: None, has_findings: false, needs_pods: false }
    }

    /// Starts an examination, if one is due.
    pub(super) fn update(&mut self, tracker: &Tracker, awaits_verdict: bool) {
        if !self.task.is_empty() {
            return;
        }
        let phase = if !awaits_verdict || tracker.workloads_have_landed() { Phase::Landed } else { Phase::RollingOut };
        let version = if self.scope.is_some() { 0 } else { version_of(tracker, awaits_verdict) };
        let delay = match self.started_on {
            None => Duration::ZERO,
            Some((old, _)) if old != phase && self.needs_pods => Duration::ZERO,
            Some((_, old)) if old != version || self.has_findings && awaits_verdict => INTERVAL,
            Some(_) if self.has_findings => INTERVAL_WITHOUT_VERDICT,
            Some(_) => return,
        };
        self.started_on = Some((phase, version));
        let (session, scope) = (self.session.clone(), self.scope.clone().unwrap_or_else(|| scope_of(tracker).into()));
        self.task.spawn(async move {
            if !delay.is_zero() {
                tokio::time::sleep(delay).await;
            }
            (session.now(), examine(&session, &scope, phase).await)
        });
    }

    /// Never returns while no examination is under way.
    pub(super) async fn next(&mut self) -> (Timestamp, Examination) {
        match self.task.join_next().await {
            Some(Ok(result)) => result,
            _ => std::future::pending().await,
        }
    }

    pub(super) fn record(&mut self, tracker: &mut Tracker, (time, examination): (Timestamp, Examination)) {
        (self.examined_at, self.needs_pods) = (Some(time), examination.needs_pods);
        self.has_findings = tracker.record_references(examination);
    }

    /// Whether an examination has ended that is enough for a verdict on the tracker's present state.
    pub(super) fn is_conclusive(&self, tracker: &Tracker, has_failed: bool) -> bool {
        match has_failed {
            true => self.examined_at >= tracker.references_failed_at(),
            false => self.examined_at.is_some() && !self.needs_pods,
        }
    }
}

/// The tracker drops the keys of config, so that is read again where it matters.
fn scope_of(tracker: &Tracker) -> Scope {
    let objects = tracker.all().iter().filter_map(Tracked::live);
    let objects = objects.filter(|object| !matches!(object.kind(), "ConfigMap" | "Secret") && !object.is_terminating());
    let members: Vec<Member<'_>> =
        objects.map(|object| Member { object, before: Some(object), is_changed: false }).collect();
    Scope::new(Origin::Cluster, &members, &[])
}

/// Changes when an object's spec does, and in `status --watch` also with its ready pods.
fn version_of(tracker: &Tracker, awaits_verdict: bool) -> u64 {
    let mut hasher = DefaultHasher::new();
    for (tracked, object) in tracker.all().iter().filter_map(|tracked| Some((tracked, tracked.live()?))) {
        let ready = tracked.report.replicas.filter(|_| !awaits_verdict).map(|replicas| replicas.ready);
        let version = object.at("metadata.generation").int().ok_or(object.resource_version());
        (object.uid(), version, ready).hash(&mut hasher);
    }
    hasher.finish()
}
