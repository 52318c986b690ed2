//! `run --each-node`: one command on every node, with nothing installed in the cluster.

use std::sync::Arc;

use landfall_core::fault::Faults;
use landfall_core::gate::StdioMode;
use landfall_core::job::EACH_NODE;
use landfall_core::nodes::{JobTemplate, OnFailure, Progress, in_host_namespaces, tolerate};
use landfall_core::object::{Object, ObjectRef};
use landfall_core::run::{self, Template};
use landfall_core::status::{CauseCode, NodeState};
use landfall_core::track::Policy;
use landfall_core::wording::counted;
use landfall_runtime::event::{Event, Verdict};
use landfall_runtime::jobs::{CommandJobs, Console, JobKind, NodeRunner, NotRun, stdio_of};
use landfall_runtime::masking::{MAX_AGE, SecretRefs};
use landfall_runtime::session::{Session, Stop};

use super::{EachNode, Run, lifetime, log_fallback_note, template};

/// Each relayed node holds a connection, and the usual limit of open files is 1,024.
const MAX_RELAYS: usize = 250;

struct NodeCommand {
    session: Arc<Session>,
    nodes: NodeRunner,
    options: EachNode,
    /// The pod template, with the attach gate if possible.
    pod: Object,
    /// The fallback for a node where the gate does not work.
    ungated_pod: Object,
    keeps: bool,
    /// The Secrets that the latest causes may contain, until they have been read for masking.
    unread: SecretRefs,
}

pub(crate) async fn run(session: Arc<Session>, run: Run, options: EachNode) -> Verdict {
    session.set_timeout(run.timeout);
    let mut command = match session.with_timeout(NodeCommand::open(&session, run, options)).await {
        Ok(command) => command,
        Err(stop) => return session.verdict(Err(stop), Vec::new()),
    };
    let result = session.with_timeout(command.follow()).await;
    let follower = &mut command.nodes.runner.follower;
    let (mut result, mut reports) = match result {
        Ok(()) | Err(Stop::Failed) => (result, follower.tracker.final_reports()),
        stopped => follower.finish(stopped).await,
    };
    command.clean_up(&result).await;
    let NodeRunner { plan, runner, .. } = &command.nodes;
    if let (Err(Stop::Failed), Some(faults)) = (&result, runner.rejection()) {
        result = Faults::check(faults.to_vec()).map_err(Stop::Refused).and(result);
    }
    reports.retain(|report| command.options.is_detached && report.action.is_some());
    let mut verdict = session.verdict(result, reports);
    if !verdict.is_refused() {
        (verdict.causes, verdict.nodes) = (plan.causes(), plan.results().cloned().collect());
    }
    // After an interrupt, withhold the output that cannot be masked.
    if !command.unread.is_empty() {
        let all = verdict.nodes.iter_mut().map(|node| &mut node.causes).chain([&mut verdict.causes]);
        all.for_each(|causes| session.events.masker.mask_for_storing(causes, &command.unread));
    }
    verdict
}

impl NodeCommand {
    async fn open(session: &Arc<Session>, run: Run, options: EachNode) -> Result<Self, Stop> {
        let (template, workload) = template::find(session, &run).await?;
        let stdio = stdio_of(&Console::default(), template.may_have_a_shell() && !options.is_detached);
        let (name, lifetime) = (run::name(workload.as_deref(), &session.id), lifetime(&run, options.is_detached));
        let subject = ObjectRef::new("batch/v1", "Job", Some(session.api.namespace()), &name);

        let (pod, sample) = (pod_of(&run, &options, &template, stdio), Object::named(&subject));
        let mut job_template = JobTemplate::new(subject, &session.id, pod.clone());
        let patience: Vec<String> = run.patience.iter().map(ToString::to_string).collect();
        job_template.patience = (!patience.is_empty()).then(|| patience.join(","));
        (job_template.named, job_template.ttl) = (options.nodes.clone(), lifetime.ttl);
        let mut policy = options.policy.clone();
        policy.deadline = policy.deadline.into_iter().chain(lifetime.deadline).min();
        policy.capacity = (!options.is_detached).then_some(MAX_RELAYS);

        let (nodes, jobs) = tokio::join!(
            NodeRunner::open(session, Policy::for_jobs(run.patience.clone()), job_template, policy, None),
            CommandJobs::check(session, &run.command, template.container(), stdio, &sample),
        );
        let (mut nodes, jobs) = (nodes?, jobs?);
        jobs.warn_if_no_heartbeat(session, "a Job that has not started");
        nodes.runner.set_kind(JobKind::Command(jobs));
        Faults::check(nodes.plan.faults())?;
        let (ungated_pod, keeps) =
            (pod_of(&run, &options, &template, StdioMode::default()), run.keeps || options.is_detached);
        Ok(Self { session: session.clone(), nodes, options, pod, ungated_pod, keeps, unread: SecretRefs::new() })
    }

    async fn follow(&mut self) -> Result<(), Stop> {
        loop {
            let EachNode { is_detached, keeps_characters_whole, .. } = self.options;
            let console = || (!is_detached).then(|| Console::default().whole_characters(keeps_characters_whole));
            self.nodes.advance(console, |nodes| retry_not_run(&self.session, nodes, &self.pod, &self.ungated_pod));
            self.report_changes().await;
            self.finish_ended_jobs();
            let NodeRunner { plan, runner, .. } = &self.nodes;
            match plan.progress() {
                _ if runner.is_relaying_any() => self.nodes.step().await?,
                Progress::Succeeded => return Ok(()),
                Progress::Failed => return Err(Stop::Failed),
                Progress::Paused => self.ask().await,
                Progress::Running if is_detached && self.has_started_everywhere() => {
                    return if plan.counts().of(NodeState::Failed) > 0 { Err(Stop::Failed) } else { Ok(()) };
                }
                _ => self.nodes.step().await?,
            }
        }
    }

    async fn report_changes(&mut self) {
        let changes = self.nodes.plan.take_changes();
        let with_output = changes.iter().filter(|result| result.has_output());
        self.unread.extend(with_output.flat_map(|result| self.nodes.secrets_used_by(result)));
        self.session.read_secrets(&self.unread, MAX_AGE).await;
        self.unread.clear();
        changes.into_iter().for_each(|result| self.session.events.emit(Event::Node(result)));
    }

    /// Cleans up each Job that has its result and whose output has been relayed.
    fn finish_ended_jobs(&mut self) {
        let NodeRunner { plan, runner, .. } = &mut self.nodes;
        for (job, result) in plan.with_jobs().filter(|(_, result)| result.state.is_final()) {
            let is_lost = result.causes.iter().any(|cause| cause.code == CauseCode::NodeUnavailable);
            if is_lost {
                runner.abandon(job, Some("the node is unavailable"));
            }
            match runner.is_open(job) && !runner.is_relaying(job) {
                true if is_lost && !self.keeps => runner.kill(job),
                true => runner.finish(job, self.keeps),
                false => {}
            }
        }
        runner.forget_deleted();
        if self.keeps {
            self.nodes.stop_abandoned_jobs();
        }
    }

    fn has_started_everywhere(&self) -> bool {
        let NodeRunner { plan, runner, .. } = &self.nodes;
        plan.counts().of(NodeState::Pending) == 0
            && !runner.is_writing()
            && plan.active_jobs().all(|(_, job)| runner.has_started(job))
    }

    async fn ask(&mut self) {
        let counts = self.nodes.plan.counts();
        let (failed, left) = (counts.of(NodeState::Failed), counted(counts.of(NodeState::Pending), "node"));
        self.session.events.announce(format!("paused after {}, with {left} left", counted(failed, "failure")));
        let failed = u32::try_from(failed).unwrap_or(u32::MAX);
        self.nodes.plan.policy.on_failure = match self.session.events.ask().await {
            true => OnFailure::Pause(failed.saturating_add(1)),
            false => OnFailure::Stop(failed),
        };
    }

    /// Stops the Jobs that still run, and waits until those that are not kept are gone.
    async fn clean_up(&mut self, result: &Result<(), Stop>) {
        let (events, NodeRunner { plan, runner, .. }) = (&self.session.events, &mut self.nodes);
        let remedy = format!("landfall delete -l {EACH_NODE}={} removes them", self.session.id);
        let has_jobs = plan.with_jobs().next().is_some();
        if self.options.is_detached && matches!(result, Ok(()) | Err(Stop::Failed)) {
            if result.is_err() && runner.rejection().is_none() && has_jobs {
                events.note(format!("the Jobs stay, and the other nodes go on; {remedy}"));
            }
            return;
        }
        if let Err(stop) = result {
            let why = match stop {
                Stop::TimedOut => "the run timed out",
                Stop::Interrupted => "the run was interrupted",
                _ => "the run could not be followed to its end",
            };
            plan.give_up(why, true);
            plan.take_changes().into_iter().for_each(|result| events.emit(Event::Node(result)));
        }
        match runner.finish_all(self.keeps, result).await {
            Ok(()) if self.keeps && has_jobs => events.note(format!("the Jobs are kept; {remedy}")),
            Ok(()) => {}
            Err(stop) => events.note(format!("some Jobs may still be there ({stop}); {remedy}")),
        }
    }
}

/// Creates a second Job on each node where the command is certain not to have run.
fn retry_not_run(session: &Session, nodes: &mut NodeRunner, pod: &Object, ungated_pod: &Object) {
    let NodeRunner { plan, runner, .. } = nodes;
    let not_run =
        plan.active_jobs().filter_map(|(node, job)| Some((node.to_owned(), job.clone(), runner.not_run(job)?)));
    for (node, job, why) in not_run.collect::<Vec<_>>() {
        let (pod, note) = match why {
            NotRun::HeartbeatLapsed => (pod, format!("{why}, so a node gets another Job")),
            _ => (ungated_pod, log_fallback_note(why, false)),
        };
        if plan.retry_with_template(&node, pod.clone()) {
            session.events.note(note);
            runner.abandon(&job, None);
            runner.kill(&job);
        }
    }
}

fn pod_of(run: &Run, options: &EachNode, template: &Template, stdio: StdioMode) -> Object {
    let build = |command: &run::Command| command.pod(template, stdio);
    let mut pod = if options.enters_host { in_host_namespaces(&run.command, build) } else { build(&run.command) };
    options.tolerations.iter().for_each(|toleration| tolerate(&mut pod, toleration));
    pod
}
