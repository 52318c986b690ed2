//! Showing the logs of a target's pods.

mod merge;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use landfall_core::fault::Fault;
use landfall_core::judge::pod_has_ended;
use landfall_core::logs::LogState;
use landfall_core::object::Object;
use landfall_core::plan::runs_once;
use landfall_core::status::State;
use landfall_core::track::{Importance, ObjectFilter, Target, Tracked, Tracker, pod_watch_specs};
use landfall_core::wording::listed;
use landfall_runtime::event::Verdict;
use landfall_runtime::follow::Follower;
use landfall_runtime::logs::Streams;
use landfall_runtime::session::{Session, Stop};

use crate::select::{self, Purpose};
use crate::{Selection, WaitOptions};

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(30);

/// Which logs to show. The default is the whole log of each container's latest run.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct LogOptions {
    follows: bool,
    is_previous: bool,
    since: Option<Duration>,
    tail: Option<u32>,
    container: Option<String>,
}

impl LogOptions {
    /// Follows new lines, new pods and restarts, until every selected object has ended or is gone.
    pub fn follow(self, follows: bool) -> Self {
        Self { follows, ..self }
    }

    /// Shows the previous run of each container that has restarted. Such a log is not followed.
    pub fn previous(self, is_previous: bool) -> Self {
        Self { is_previous, ..self }
    }

    /// Leaves out the lines that are older than this.
    pub fn since(self, age: Duration) -> Self {
        Self { since: Some(age), ..self }
    }

    /// Starts with this many last lines of each existing container.
    pub fn tail(self, lines: u32) -> Self {
        Self { tail: Some(lines), ..self }
    }

    /// Shows only the containers of this name.
    pub fn container(self, name: impl Into<String>) -> Self {
        Self { container: Some(name.into()), ..self }
    }

    fn start(&self, now: Timestamp) -> Option<Timestamp> {
        self.since.and_then(|age| now.checked_sub(age).ok()).filter(|start| *start > Timestamp::UNIX_EPOCH)
    }

    fn includes(&self, container: &str) -> bool {
        self.container.as_deref().is_none_or(|name| name == container)
    }
}

pub(crate) async fn run(session: Arc<Session>, selection: Selection, options: LogOptions) -> Verdict {
    let result = async {
        session.set_timeout(Some(LOOKUP_TIMEOUT));
        let follower = session.with_timeout(find_pods(&session, selection, &options)).await?;
        session.set_timeout(None);
        session.with_timeout(show(&session, follower, options)).await
    };
    session.verdict(result.await, Vec::new())
}

async fn find_pods(session: &Arc<Session>, selection: Selection, options: &LogOptions) -> Result<Follower, Stop> {
    if selection.is_whole_namespace() {
        return Err(Fault::new("there is nothing to show the logs of").with_hint("name a target, or pass -l").into());
    }
    let (found, wait) = (select::find(session, selection, Purpose::Use).await?, WaitOptions::default().log_lines(0));
    let names = listed(found.objects.iter().map(|(object, _)| object.reference()));
    let to_target = |(object, resource)| Target { is_waited_for: true, ..Target::new(object, resource, &wait.policy) };
    let targets: Vec<Target> = found.objects.into_iter().map(to_target).filter(Target::may_have_pods).collect();
    if targets.is_empty() {
        let hint = "logs are those of a workload, a CronJob, a Service, or a release that has one";
        return Err(Fault::new(format!("no pod can belong to {names}")).with_hint(hint).into());
    }
    let objects = || targets.iter().map(|target| &target.object);
    let mut follower =
        Follower::new(session, &wait.follow(), ObjectFilter::of(objects()).with_indirect_pods(objects()));
    follower.is_reporting = false;
    follower.watch(pod_watch_specs(&targets));
    targets.iter().for_each(|target| follower.tracker.follow(target));
    follower.sync(Importance::Optional).await?;
    check_container(options, objects().chain(follower.tracker.pods()))?;
    Ok(follower)
}

fn check_container<'a>(options: &LogOptions, objects: impl Iterator<Item = &'a Object>) -> Result<(), Fault> {
    let containers = |object: &'a Object| {
        ["initContainers", "containers", "ephemeralContainers"]
            .into_iter()
            .flat_map(|list| object.pod_spec().key(list).items())
    };
    let names: std::collections::BTreeSet<&str> =
        objects.flat_map(containers).map(|container| container.key("name").text()).collect();
    match options.container.as_deref().filter(|name| !names.is_empty() && !names.contains(name)) {
        Some(name) => {
            Err(Fault::new(format!("there is no container {name:?}"))
                .with_hint(format!("choose from {}", listed(names))))
        }
        None => Ok(()),
    }
}

async fn show(session: &Arc<Session>, mut follower: Follower, options: LogOptions) -> Result<(), Stop> {
    explain_missing_logs(session, &mut follower, &options);
    if !options.follows || options.is_previous {
        let pods: Vec<Object> = follower.tracker.pods().cloned().collect();
        drop(follower);
        return merge::show(session, &pods, &options).await;
    }
    let mut streams = Streams::new(session, options.container.clone(), options.start(session.now()), options.tail);
    loop {
        streams.update(follower.tracker.pods());
        if will_have_no_more_pods(&follower.tracker) {
            return streams.drain().await;
        }
        tokio::select! {
            () = follower.step() => {}
            stop = streams.refusal() => return Err(stop),
        }
    }
}

fn explain_missing_logs(session: &Session, follower: &mut Follower, options: &LogOptions) {
    let has_log = |(name, state): (&str, LogState)| {
        options.includes(name) && if options.is_previous { state.has_previous } else { state.run.is_some() }
    };
    if follower.tracker.pods().flat_map(LogState::all_in).any(has_log) {
        return;
    }
    let reports = follower.tracker.final_reports();
    let cause = reports.iter().flat_map(|report| &report.causes).find_map(|cause| cause.message.lines().next());
    let what = match follower.tracker.pods().next() {
        None => "there is no pod",
        Some(_) if options.is_previous => "no container has restarted, so there is no previous log",
        Some(_) => "no container has started",
    };
    session.events.note(cause.map_or_else(|| what.to_owned(), |cause| format!("{what}: {cause}")));
}

/// Whether every object is gone, or has run to its end with all its pods.
fn will_have_no_more_pods(tracker: &Tracker) -> bool {
    let is_over = |tracked: &Tracked| {
        let has_ended = matches!(tracked.report.state, State::Succeeded | State::Failed);
        tracked.live().is_none_or(|object| has_ended && runs_once(object))
    };
    tracker.all().iter().all(is_over) && tracker.pods().all(pod_has_ended)
}
