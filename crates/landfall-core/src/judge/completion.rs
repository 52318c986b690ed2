//! Whether a Job that is `Complete` has done its work.
//!
//! The Job controller counts a pod that exits with 0 as succeeded, even if it was stopped from outside. It may also
//! count such a pod as failed, or not at all, and replace it. So a stopped pod fails the Job only if it cannot have
//! been replaced. If the evidence is inconclusive, the Job's status is trusted.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::time::Duration;

use jiff::Timestamp;

use super::pod::{self, History, Stop};
use super::{Cache, Finding, Memory};
use crate::duration;
use crate::object::{Object, ObjectRef};
use crate::status::CauseCode;

/// The annotation that records that a complete Job was stopped. It outlasts the pod and the events.
pub const STOPPED: &str = "landfall.dev/stopped";

/// Allows for the delay of events, and for the clocks of nodes.
const EVENT_SLACK: Duration = Duration::from_secs(60);
/// The names of a Job's pods start with its whole name if that is no longer than this.
const LONGEST_UNCUT_NAME: usize = 50;

pub(super) enum Completion {
    /// Enough of its pods were seen to finish.
    Proven,
    /// There is no evidence of a stopped pod so far.
    Unproven,
    Stopped(Box<Finding>),
}

/// One of the Job's pods, which may be gone.
struct Attempt {
    created: Option<Timestamp>,
    /// Its completion index, or 0.
    index: u32,
    end: End,
}

enum End {
    Finished { needs_events: bool },
    Failed,
    Stopped(Box<Stop>),
    Unknown,
}

/// One way for the Job to succeed: `count` completions among `indexes`.
struct Goal {
    indexes: Indexes,
    count: u64,
}

struct Indexes(Vec<RangeInclusive<u32>>);

/// A one-line reason, if the annotation, the pods or their events show that a complete Job was stopped.
pub fn why_stopped(job: &Object, pods_and_events: impl IntoIterator<Item = Object>) -> Option<String> {
    job.condition_with("Complete", "True")?;
    let mut cache = Cache::default();
    pods_and_events.into_iter().for_each(|object| cache.insert(object));
    match examine(job, &cache, &mut Memory::default(), false) {
        Completion::Stopped(finding) => Some(finding.line()),
        _ => None,
    }
}

/// `is_seen_from_the_start` means that `memory` has every pod that the Job ever had.
pub(super) fn examine(job: &Object, cache: &Cache, memory: &mut Memory, is_seen_from_the_start: bool) -> Completion {
    if let Some(message) = job.annotation(STOPPED) {
        let finding = Finding::new(CauseCode::PodFailed, "it was stopped from outside before it had finished");
        return Completion::Stopped(finding.detail(message).hint("its work may be half done: run it again").into());
    }
    memory.record_pods_of(job, cache);
    let mut attempts: BTreeMap<String, Attempt> =
        memory.pods_of(job).map(|history| (history.pod.name().to_owned(), Attempt::of(job, cache, history))).collect();
    let goals = goals(job);
    if is_proven(job, &goals, attempts.values()) {
        return Completion::Proven;
    }
    add_gone_pods(job, cache, &mut attempts);
    let attempts: Vec<&Attempt> = attempts.values().collect();
    let knows_every_pod = has_one_pod(job) || is_seen_from_the_start || has_all_events(job, cache);
    match find_unreplaced(job, &goals, &attempts) {
        Some(stop) if knows_every_pod || counts_a_stopped_pod(job, cache, &attempts) => {
            Completion::Stopped(stop.finding.clone().into())
        }
        _ => Completion::Unproven,
    }
}

/// Whether the Job needs one pod to succeed, and runs one at a time.
pub(super) fn has_one_pod(job: &Object) -> bool {
    ["spec.completions", "spec.parallelism"].iter().all(|path| job.at(path).count_or(1) <= 1)
}

fn is_indexed(job: &Object) -> bool {
    job.at("spec.completionMode").text() == "Indexed"
}

fn goals(job: &Object) -> Vec<Goal> {
    let rules = job.at("spec.successPolicy.rules").items().map(|rule| {
        let indexes = rule.key("succeededIndexes").nonempty().map_or_else(Indexes::all, Indexes::parse);
        let count = rule.key("succeededCount").present().map(|count| count.count().into());
        Goal { count: count.unwrap_or_else(|| indexes.shared_with(&Indexes::all())), indexes }
    });
    rules.chain([Goal { indexes: Indexes::all(), count: job.at("spec.completions").count_or(1).into() }]).collect()
}

fn is_proven<'a>(job: &Object, goals: &[Goal], attempts: impl Iterator<Item = &'a Attempt>) -> bool {
    let finished = attempts.filter(|attempt| matches!(attempt.end, End::Finished { needs_events: false }));
    let mut indexes: Vec<u32> = finished.map(|attempt| attempt.index).collect();
    if is_indexed(job) {
        indexes.sort_unstable();
        indexes.dedup();
    }
    goals.iter().any(|goal| indexes.iter().filter(|index| goal.indexes.contains(**index)).count() as u64 >= goal.count)
}

/// A stopped pod without which the Job meets none of its goals, going by the pods that are known.
fn find_unreplaced<'a>(job: &Object, goals: &[Goal], attempts: &[&'a Attempt]) -> Option<&'a Stop> {
    if !is_indexed(job) && !has_one_pod(job) {
        let candidates = attempts.iter().filter(|attempt| matches!(attempt.end, End::Finished { .. } | End::Unknown));
        let is_short = candidates.count() < job.at("spec.completions").count_or(1) as usize;
        return attempts.iter().filter_map(|attempt| attempt.stop()).max_by_key(|stop| stop.time).filter(|_| is_short);
    }
    // An index gets no more pods once one has been counted as succeeded, so that one is its last.
    let mut ranked = attempts.to_vec();
    ranked.sort_by_key(|attempt| {
        (matches!(attempt.end, End::Finished { .. }), attempt.created, attempt.stop().is_none())
    });
    let last: BTreeMap<u32, Option<&Stop>> = ranked.iter().map(|attempt| (attempt.index, attempt.stop())).collect();
    let listed = job.at("status.completedIndexes").nonempty().filter(|_| crate::job::is_complete(job));
    let completed =
        listed.map_or_else(|| Indexes(vec![0..=job.at("spec.completions").count().saturating_sub(1)]), Indexes::parse);
    let stopped: Vec<(u32, &Stop)> = last
        .into_iter()
        .filter_map(|(index, stop)| Some((index, stop.filter(|_| completed.contains(index))?)))
        .collect();
    let is_met = |goal: &Goal| {
        let lost = stopped.iter().filter(|(index, _)| goal.indexes.contains(*index)).count() as u64;
        goal.indexes.shared_with(&completed) >= goal.count.saturating_add(lost)
    };
    stopped.first().map(|(_, stop)| *stop).filter(|_| !goals.iter().any(is_met))
}

/// Whether the Job's counters prove that a stopped pod is among the successes that it needs.
fn counts_a_stopped_pod(job: &Object, cache: &Cache, attempts: &[&Attempt]) -> bool {
    let deleted = pods_named_in(job, cache, "SuccessfulDelete");
    let resumed_at = job.condition("Suspended").and_then(|condition| condition.key("lastTransitionTime").time());
    // The controller does not count the pods that it deletes, nor the failures that a policy ignores.
    let counted = attempts.iter().filter_map(|attempt| attempt.stop()).filter(|Stop { time, finding }| {
        let may_be_ignored = job.at("spec.podFailurePolicy").exists() && finding.exit_code != Some(0);
        *time > resumed_at && !may_be_ignored && !finding.pod.as_deref().is_some_and(|pod| deleted.contains_key(pod))
    });
    let known_failures = attempts.iter().filter(|attempt| matches!(attempt.end, End::Failed)).count();
    let other_failures = (job.at("status.failed").count() as usize).saturating_sub(known_failures);
    let spare_successes = job.at("status.succeeded").count().saturating_sub(job.at("spec.completions").count_or(1));
    counted.count() > other_failures + spare_successes as usize
}

/// Events expire oldest first. While the Job's first is there, so are those of all its pods.
fn has_all_events(job: &Object, cache: &Cache) -> bool {
    let first = cache.events(job).first().and_then(|event| event.time());
    job.name().len() <= LONGEST_UNCUT_NAME
        && first.zip(job.created()).is_some_and(|(first, created)| first <= duration::after(created, EVENT_SLACK))
}

/// Adds the pods of which only events are left. The Job's own events name only its first few pods, and expire sooner.
fn add_gone_pods(job: &Object, cache: &Cache, attempts: &mut BTreeMap<String, Attempt>) {
    let named = pods_named_in(job, cache, "SuccessfulCreate");
    let prefix = format!("{}-", job.name());
    let alike = cache.pods_with_events(job.namespace(), &prefix).filter(|name| {
        let parts: Vec<&str> = name[prefix.len()..].split('-').collect();
        parts.len() == 1 + usize::from(is_indexed(job)) && parts.last().is_some_and(|random| random.len() == 5)
    });
    let latest = job.at("status.completionTime").time().map(|time| duration::after(time, EVENT_SLACK));
    for name in named.keys().copied().chain(alike).collect::<BTreeSet<&str>>() {
        if attempts.contains_key(name) || cache.pod(job.namespace(), name).is_some() {
            continue;
        }
        let events = cache.events(&Object::named(&ObjectRef::new("v1", "Pod", job.namespace(), name)));
        let stop = Stop::from_events(name, &events).filter(|stop| latest.is_none() || stop.time <= latest);
        // An earlier Job of this name may have had its pod stopped just as this one was created.
        let slack = if events.first().is_some_and(|event| event.reason() == "Killing") { 1 } else { 0 };
        let earliest = job.created().map(|time| duration::after(time, slack * EVENT_SLACK));
        let first = events.first().and_then(|event| event.time()).filter(|time| Some(*time) >= earliest);
        if let Some(created) = named.get(name).copied().or(first.map(Some)) {
            let end = stop.map_or(End::Unknown, |stop| End::Stopped(stop.into()));
            attempts.insert(name.to_owned(), Attempt { created, index: index_of(job, name), end });
        }
    }
}

/// The pods that the Job's events of one reason name, and when.
fn pods_named_in<'a>(job: &Object, cache: &'a Cache, reason: &str) -> BTreeMap<&'a str, Option<Timestamp>> {
    let events = cache.events(job).into_iter().filter(|event| event.reason() == reason);
    events.filter_map(|event| Some((event.message().split_once(" pod: ")?.1, event.time()))).collect()
}

/// The pods of an indexed Job are named `JOB-INDEX-RANDOM`.
fn index_of(job: &Object, pod: &str) -> u32 {
    pod.rsplit('-').nth(1).filter(|_| is_indexed(job)).and_then(|index| index.parse().ok()).unwrap_or_default()
}

impl Attempt {
    fn of(job: &Object, cache: &Cache, history: &History) -> Self {
        let pod = &history.pod;
        let end = match history.stop(&cache.events(pod)) {
            _ if pod.at("status.phase").text() == "Failed" => End::Failed,
            Some(stop) => End::Stopped(stop.into()),
            None if history.has_exited_with_zero() => {
                End::Finished { needs_events: history.needs_events() || !pod::has_ended(pod) }
            }
            None => End::Unknown,
        };
        Self { created: pod.created(), index: index_of(job, pod.name()), end }
    }

    fn stop(&self) -> Option<&Stop> {
        if let End::Stopped(stop) = &self.end { Some(stop) } else { None }
    }
}

impl Indexes {
    fn all() -> Self {
        Self(vec![0..=u32::MAX])
    }

    /// Reads a list like `1,3-5`.
    fn parse(text: &str) -> Self {
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            Some(first.parse().ok()?..=last.parse().ok()?)
        };
        Self(text.split(',').filter_map(range).collect())
    }

    fn contains(&self, index: u32) -> bool {
        self.0.iter().any(|range| range.contains(&index))
    }

    fn shared_with(&self, other: &Self) -> u64 {
        let pairs = self.0.iter().flat_map(|own| other.0.iter().map(move |other| (own, other)));
        let shared = pairs.map(|(a, b)| (u64::from(*a.end().min(b.end())) + 1, u64::from(*a.start().max(b.start()))));
        shared.fold(0, |sum, (end, start)| sum.saturating_add(end.saturating_sub(start)))
    }
}
