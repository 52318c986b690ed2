//! A container's runs: how many have ended in a row, and whether the current one has stayed up.

use std::time::Duration;

use jiff::Timestamp;

use super::container::{Container, Run};
use super::{Phase, RetriedBy, exit};
use crate::duration;
use crate::judge::event::Event;
use crate::judge::memory::ContainerMemory;
use crate::judge::{Case, Finding, Weight, Write};
use crate::status::CauseCode;
use crate::wording::counted;

/// After a run this long, the kubelet too forgets the crashes before it.
const LONG_RUN: Duration = Duration::from_secs(600);
/// After a run shorter than this, the next run must outlast it to count as ready.
const SHORT_RUN: Duration = Duration::from_secs(60);
/// By how much. A busy kubelet can report an exit some seconds later than it reported the start.
const OUTLAST_MARGIN: Duration = Duration::from_secs(10);
/// How long a busy kubelet may go on reporting a container that has ended as running.
const REPORTING_DELAY: Duration = Duration::from_secs(20);
/// The API's times are whole seconds.
const TIME_RESOLUTION: Duration = Duration::from_secs(1);

pub(super) fn examine(
    case: &mut Case<'_>,
    container: Container<'_>,
    events: &[Event<'_>],
    retried_by: RetriedBy,
) -> Phase {
    let last_run = container.last_run();
    // When a pod's work is done, the kubelet stops its sidecars.
    let is_pending = container.pod.at("status.phase").text() == "Pending";
    let is_stopped_sidecar =
        container.is_sidecar() && retried_by == RetriedBy::Owner && container.restarts() == 0 && !is_pending;
    // No retry policy counts a sidecar that keeps such a pod from ever starting.
    let is_uncounted = container.is_sidecar() && is_pending && container.pod.at("spec.restartPolicy").text() == "Never";
    if container.has_finished() || is_stopped_sidecar && last_run.is_some() {
        return Phase::Ready;
    }
    let pod = if container.pod.uid().is_empty() { container.pod.name() } else { container.pod.uid() };
    let key = (pod.to_owned(), container.name().to_owned());
    let known = case.memory.containers.get(&key).copied();
    let mut memory = known.unwrap_or_else(|| ContainerMemory { ignored_runs: old_runs(container), up: None });
    if let Some(replaced) = replaced_run(case.write, container) {
        if container.restarts() <= replaced {
            return Phase::Starting;
        }
        memory.ignored_runs = memory.ignored_runs.max(replaced + 1);
    }
    let ended = container.ended_runs();
    let has_run_long = |since| duration::between(since, case.context.now) >= LONG_RUN;
    if container.running_since().is_some_and(has_run_long) {
        memory.ignored_runs = ended;
    } else if last_run.is_some_and(|run| run.length() >= LONG_RUN) {
        memory.ignored_runs = memory.ignored_runs.max(ended.saturating_sub(1));
    }
    let last_run = last_run.filter(|_| ended > memory.ignored_runs);
    let phase = if !container.is_running() || !container.is_ready() || !container.keeps_running() {
        memory.up = memory.up.filter(|_| !case.is_soak_explicit);
        Phase::Starting
    } else if retried_by == RetriedBy::Owner
        || has_lasted(case, container, last_run, &mut memory) && is_alive(case, container, events)
    {
        memory.ignored_runs = ended;
        Phase::Ready
    } else {
        Phase::Soaking
    };
    case.memory.containers.insert(key, memory);
    if let Some(run) = last_run.filter(|_| phase != Phase::Ready) {
        let ended = ended - memory.ignored_runs;
        let is_new = case.context.is_new(container.pod.created().min(run.started()));
        let weight = match retried_by {
            RetriedBy::Owner if !is_uncounted => Weight::Evidence,
            _ => Weight::Runs { ended, last_started: run.started(), is_down: !container.is_running(), is_new },
        };
        let finding = exit::explain(container, run, events, ended > 1);
        let is_restarted = container.is_sidecar() || container.pod.at("spec.restartPolicy").text() != "Never";
        let finding = match finding.code {
            _ if is_restarted => finding.fact(counted(ended, "run")),
            CauseCode::CrashLoop if retried_by == RetriedBy::Owner => Finding { code: CauseCode::PodFailed, ..finding },
            _ => finding,
        };
        case.report(finding.weight(weight).topic("runs"));
    }
    phase
}

/// Whether the current run has yet to outlast the previous one. Its failed probes are then a symptom of the crash.
pub(super) fn may_end_as_before(case: &mut Case<'_>, container: Container<'_>) -> bool {
    let Some((since, before)) = container.running_since().zip(container.last_run()) else { return false };
    before.length() < SHORT_RUN && !case.has_elapsed(since, before.length() + REPORTING_DELAY)
}

/// For a container that is seen for the first time: the exits from before the kubelet last reset its backoff.
fn old_runs(container: Container<'_>) -> u32 {
    let before_last = container.terminated().and(container.status.at("lastState.terminated").present().map(Run));
    // The kubelet's first backoff comes after the second ended run in a row.
    let is_second = container.waiting().1.starts_with("back-off 10s ");
    if is_second || before_last.is_some_and(|run| run.length() >= LONG_RUN) {
        container.ended_runs().saturating_sub(2)
    } else {
        0
    }
}

/// A bare pod's image is changed in place. This is the run that still had the old one.
fn replaced_run(write: Option<&Write>, container: Container<'_>) -> Option<u32> {
    let old = container.before(write).filter(|old| !old.is_init())?;
    let has_run = old.is_running() || old.last_run().is_some();
    (has_run && old.spec.key("image") != container.spec.key("image")).then(|| old.restarts())
}

fn has_lasted(
    case: &mut Case<'_>,
    container: Container<'_>,
    crash: Option<Run<'_>>,
    memory: &mut ContainerMemory,
) -> bool {
    let is_exempt = container.spec.key("readinessProbe").exists() && !case.is_soak_explicit;
    let soak = if is_exempt { Duration::ZERO } else { case.soak };
    let to_outlive = crash.map(Run::length).filter(|length| *length < SHORT_RUN && !case.soak.is_zero());
    let needed = soak.max(to_outlive.map_or(Duration::ZERO, |length| length + OUTLAST_MARGIN));
    if needed.is_zero() {
        return true;
    }
    let since = match memory.up {
        Some((run, since)) if run == container.restarts() => since,
        _ => up_since(case, container),
    };
    memory.up = Some((container.restarts(), since));
    let mut until = duration::after(since, needed);
    // A crash during an outage is reported only some time after it.
    if let Some(outage) = case.context.outage.filter(|outage| until > outage.from) {
        until = until.max(outage.until);
    }
    case.has_passed(until)
}

/// A new container is timed from when it is first seen up. That does not depend on the node's clock, and cancels out
/// the kubelet's delay, which is the same in reporting a start and an exit.
fn up_since(case: &Case<'_>, container: Container<'_>) -> Timestamp {
    let (now, began) = (case.context.now, case.context.began);
    let is_new_pod = case.context.is_live && case.context.is_new(container.pod.created());
    let is_probed = case.is_soak_explicit && container.spec.key("readinessProbe").exists();
    let ready = container.pod.condition_with("Ready", "True").filter(|_| is_probed);
    match container.running_since().max(ready.and_then(|ready| ready.key("lastTransitionTime").time())) {
        Some(started) if started < began && !is_new_pod => duration::after(started, TIME_RESOLUTION),
        None if !case.context.is_live => Timestamp::UNIX_EPOCH,
        _ => now,
    }
}

/// After a failed liveness probe, waits one more period to see whether the container is killed.
fn is_alive(case: &mut Case<'_>, container: Container<'_>, events: &[Event<'_>]) -> bool {
    let is_failure =
        |event: &&Event<'_>| event.concerns(container.name()) && event.message().starts_with("Liveness probe failed");
    let failed = events
        .iter()
        .rfind(is_failure)
        .and_then(|event| event.time())
        .filter(|time| Some(*time) >= container.running_since());
    let probe = container.spec.key("livenessProbe");
    let turn = Duration::from_secs(
        u64::from(probe.key("periodSeconds").count_or(10)) + u64::from(probe.key("timeoutSeconds").count_or(1)),
    );
    let grace = Duration::from_secs(container.pod.at("spec.terminationGracePeriodSeconds").count_or(30).into());
    let is_being_killed = failed.is_some()
        && events
            .iter()
            .any(|event| event.reason() == "Killing" && event.concerns(container.name()) && event.time() >= failed);
    let wait = 2 * TIME_RESOLUTION + if is_being_killed { turn + grace } else { turn };
    case.soak.is_zero() || failed.is_none_or(|time| case.has_elapsed(time, wait))
}
