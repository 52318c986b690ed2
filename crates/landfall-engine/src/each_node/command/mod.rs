//! One command on every node, with nothing installed in the cluster.

mod listening;
mod tidying;

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::StreamExt;
use landfall_core::fault::Faults;
use landfall_core::nodes::{Blueprint, EACH_NODE, NodeState, OnFailure, Progress, enter_the_host};
use landfall_core::object::{Object, ObjectRef};
use landfall_core::run::{self, Fate, Template, Wiring};
use landfall_core::wording::counted;

use self::listening::{Heard, Listeners};
use super::EachNode;
use super::sweep::Sweep;
use crate::run::heartbeat::{Heartbeat, LAPSED};
use crate::run::maker::JobMaker;
use crate::run::{jobs, lifetime, template};
use crate::session::{CONCURRENCY, FRESH, SecretRefs, Session, Stop};
use crate::{Run, Verdict};

/// Each node that is at work holds a connection, and a process may usually open 1,024 files.
const MOST_AT_ONCE: usize = 250;

struct Command {
    session: Arc<Session>,
    sweep: Sweep,
    listeners: Listeners,
    /// The pod template, if it has a gate.
    gated: Option<Object>,
    /// The pod template for a node where the gate is of no use.
    ungated: Object,
    /// What selects the run's Jobs.
    selector: String,
    keeps: bool,
    is_detached: bool,
    /// By node, the Jobs that are still to be looked after.
    open: BTreeMap<String, ObjectRef>,
    /// The Jobs that have been deleted, and are not gone yet.
    leaving: Vec<Object>,
    /// The Secrets behind the nodes' latest causes, until they have been read.
    unread: SecretRefs,
}

pub(crate) async fn run(session: Arc<Session>, run: Run, each: EachNode) -> Verdict {
    session.set_timeout(run.timeout);
    let mut command = match session.bounded(Command::open(&session, run, each)).await {
        Ok(command) => command,
        Err(stop) => return session.verdict(Err(stop), Vec::new()),
    };
    let result = session.bounded(command.pursue()).await;
    let (mut result, mut reports) = match result {
        Ok(()) | Err(Stop::Failed) => (result, command.sweep.follower.tracker.final_reports()),
        stopped => command.sweep.follower.finish(stopped).await,
    };
    command.tidy(&result).await;
    if let (Err(Stop::Failed), Some(faults)) = (&result, command.sweep.refusal.take()) {
        result = Faults::check(faults).map_err(Stop::Refused).and(result);
    }
    reports.retain(|report| command.is_detached && report.action.is_some());
    let mut verdict = session.verdict(result, reports);
    if verdict.faults.is_empty() {
        (verdict.causes, verdict.nodes) =
            (command.sweep.plan.causes(), command.sweep.plan.results().cloned().collect());
        for causes in verdict.nodes.iter_mut().map(|node| &mut node.causes).chain([&mut verdict.causes]) {
            session.masker.mask_for_storing(causes, &command.unread);
        }
    }
    verdict
}

impl Command {
    async fn open(session: &Arc<Session>, run: Run, each: EachNode) -> Result<Self, Stop> {
        let (template, workload) = template::find(session, &run).await?;
        let gate = (template.may_have_a_shell() && !each.is_detached).then(crate::random::random);
        let wiring = Wiring { gate, ..Wiring::default() };
        let (id, lifetime) = (crate::random::operation_id(), lifetime(&run, each.is_detached));
        let name = run::name(workload.as_deref(), &id);
        let subject = ObjectRef::new("batch/v1", "Job", Some(session.api.default_namespace()), &name);

        let (first, sample) = (pod(&run, &each, &template, wiring), Object::named(&subject));
        let mut blueprint = Blueprint::new(subject, &id, first.clone());
        let patience: Vec<String> = run.patience.iter().map(ToString::to_string).collect();
        blueprint.patience = (!patience.is_empty()).then(|| patience.join(","));
        (blueprint.named, blueprint.afterlife) = (each.nodes.clone(), lifetime.afterlife);
        let mut rules = each.rules.clone();
        rules.deadline = rules.deadline.into_iter().chain(lifetime.deadline).min();
        rules.capacity = (!each.is_detached).then_some(MOST_AT_ONCE);

        let options = jobs::wait_options(&run);
        let open = Sweep::open(session, &options, blueprint, rules, None);
        let (sweep, maker) = tokio::join!(open, JobMaker::check(session, &run.command, &sample));
        let (mut sweep, maker) = (sweep?, maker?);
        maker.warn_if_unguarded("a Job that has not started");
        sweep.maker = Some(maker);
        Faults::check(sweep.plan.faults())?;
        Ok(Self {
            session: session.clone(),
            sweep,
            listeners: Listeners::new(session, template.container(), wiring, each.keeps_characters_whole),
            gated: gate.map(|_| first),
            ungated: pod(&run, &each, &template, Wiring::default()),
            selector: format!("{EACH_NODE}={id}"),
            keeps: run.keeps || each.is_detached,
            is_detached: each.is_detached,
            open: BTreeMap::new(),
            leaving: Vec::new(),
            unread: SecretRefs::new(),
        })
    }

    async fn pursue(&mut self) -> Result<(), Stop> {
        loop {
            // First, since a pod whose gate has not worked must not be taken for a failure.
            self.replace_lapsed_jobs();
            self.listen();
            self.sweep.advance();
            for (job, result) in self.sweep.plan.with_jobs().filter(|(_, result)| !result.state.is_final()) {
                self.open.entry(result.node.clone()).or_insert_with(|| job.clone());
            }
            self.read_secrets_and_tell().await;
            self.release_detached_jobs().await;
            self.put_away();
            match self.sweep.plan.progress() {
                Progress::Succeeded if self.listeners.is_idle() => return Ok(()),
                Progress::Failed if self.listeners.is_idle() => return Err(Stop::Failed),
                Progress::Paused if self.listeners.is_idle() => self.ask().await,
                Progress::Running if self.is_detached && self.has_started_everywhere() => {
                    return if self.sweep.plan.tally().of(NodeState::Failed) > 0 { Err(Stop::Failed) } else { Ok(()) };
                }
                _ => self.step().await?,
            }
        }
    }

    async fn step(&mut self) -> Result<(), Stop> {
        tokio::select! {
            stepped = self.sweep.step() => stepped?,
            (node, heard) = self.listeners.next() => match heard {
                Heard::Success => self.sweep.plan.succeed(&node, self.session.api.clock.now()),
                Heard::Refusal(why) => self.start_over(&node, &format!("a container cannot be attached to ({why})")),
                Heard::Other => {}
            },
        }
        Ok(())
    }

    async fn read_secrets_and_tell(&mut self) {
        let changes = self.sweep.plan.take_changes();
        let with_output = changes.iter().filter(|result| result.has_output());
        self.unread.extend(with_output.flat_map(|result| self.sweep.secrets_behind(result)));
        self.session.read_secrets(&self.unread, FRESH).await;
        self.unread.clear();
        changes.into_iter().for_each(|result| self.session.report_node(result));
    }

    /// A detached command has no relay to do this.
    async fn release_detached_jobs(&mut self) {
        let started = self.open.values().filter(|job| self.is_detached && self.has_started(job));
        let held = started.filter_map(|job| self.sweep.heartbeats.get(job)).filter(|heartbeat| heartbeat.is_held());
        let held: Vec<Heartbeat> = held.cloned().collect();
        let release = |heartbeat: Heartbeat| async move { heartbeat.release().await };
        futures::stream::iter(held).for_each_concurrent(CONCURRENCY, release).await;
    }

    /// Gives another Job to each node whose gate is still shut, if the cluster may have ended the first.
    fn replace_lapsed_jobs(&mut self) {
        let has_lapsed =
            |job: &ObjectRef| self.sweep.heartbeats.get(job).is_some_and(|beat| beat.is_held() && beat.has_lapsed());
        let lapsed = self.open.iter().filter(|(_, job)| has_lapsed(job) && !self.sweep.follower.is_blind());
        for node in lapsed.map(|(node, _)| node.clone()).collect::<Vec<_>>() {
            if self.gated.clone().is_some_and(|pod| self.sweep.plan.start_over(&node, pod)) {
                self.session.note(format!("{LAPSED}, so a node gets another"));
                self.remove(&node, false);
                self.open.remove(&node);
            }
        }
    }

    fn listen(&mut self) {
        if self.is_detached {
            return;
        }
        let mut locked = Vec::new();
        for (node, job) in &self.open {
            let tracker = &self.sweep.follower.tracker;
            let pods = tracker.find(job).map(|job| tracker.pods_of(job)).unwrap_or_default();
            locked.extend(
                self.listeners
                    .attend(node, &pods, tracker, self.sweep.heartbeats.get(job))
                    .map(|why| (node.clone(), why)),
            );
        }
        locked.into_iter().for_each(|(node, why)| self.start_over(&node, why));
    }

    /// Gives a node where the command is certain not to have run a pod without the gate.
    fn start_over(&mut self, node: &str, why: &str) {
        let tracker = &self.sweep.follower.tracker;
        let is_first =
            self.open.get(node).and_then(|job| tracker.find(job)).is_some_and(|job| tracker.pods_of(job).len() == 1);
        if is_first && self.sweep.plan.start_over(node, self.ungated.clone()) {
            self.session.note(format!(
                "{why}, so the output is read from the log, and both streams come as one, with LF for CRLF"
            ));
            self.listeners.leave(node);
            self.remove(node, false);
        }
    }

    fn has_started(&self, job: &ObjectRef) -> bool {
        let tracker = &self.sweep.follower.tracker;
        let has_started =
            |pod: &&Object| matches!(Fate::of(pod, self.listeners.container()), Fate::Running | Fate::Ended(_));
        tracker.find(job).is_some_and(|job| tracker.pods_of(job).iter().any(has_started))
    }

    fn has_started_everywhere(&self) -> bool {
        let plan = &self.sweep.plan;
        plan.tally().of(NodeState::Pending) == 0
            && !self.sweep.is_busy()
            && plan.at_work().all(|(_, job)| self.has_started(job))
    }

    async fn ask(&mut self) {
        let tally = self.sweep.plan.tally();
        let (failed, left) = (tally.of(NodeState::Failed), tally.of(NodeState::Pending));
        self.session.announce(format!(
            "paused after {}, with {} left",
            counted(failed, "failure"),
            counted(left, "node")
        ));
        let failed = u32::try_from(failed).unwrap_or(u32::MAX);
        self.sweep.plan.rules.on_failure = match self.session.ask().await {
            true => OnFailure::Pause(failed.saturating_add(1)),
            false => OnFailure::Stop(failed),
        };
    }
}

fn pod(run: &Run, each: &EachNode, template: &Template, wiring: Wiring) -> Object {
    let build = |command: &run::Command| command.pod(template, wiring);
    let mut pod = if each.enters_host { enter_the_host(&run.command, build) } else { build(&run.command) };
    each.tolerations.iter().for_each(|toleration| toleration.add_to(&mut pod));
    pod
}
