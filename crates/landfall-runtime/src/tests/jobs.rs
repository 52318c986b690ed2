use http::Method;
use landfall_core::gate::StdioMode;
use landfall_core::run::heartbeat::TIMEOUT;
use landfall_core::run::{self, Command, Lifetime, Template};
use landfall_core::status::CauseCode;
use landfall_core::track::{Ending, Importance, ObjectFilter, Policy, Target, watch_specs};

use super::*;
use crate::jobs::{CommandJobs, Console, JobKind, NotRun, Runner, is_held};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Attached,
    Gated,
    Detached,
    Recorded,
}

const EACH_KIND: [Kind; 3] = [Kind::Attached, Kind::Detached, Kind::Recorded];

/// One Job. The test acts as its controller and kubelet.
struct Fixture {
    api: FakeApi,
    session: Arc<Session>,
    operation: Operation,
    runner: Runner,
    job: Object,
    kind: Kind,
}

impl Fixture {
    async fn new(kind: Kind) -> Self {
        let api = FakeApi::default();
        let ((session, operation), policy) = (api.session().await, Policy::for_jobs([]));
        let variables = vec![("KEY".to_owned(), "hunter22".to_owned())];
        let command = Command { words: vec!["work".to_owned()], variables, ..Command::default() };
        let stdio = StdioMode { gate: (kind == Kind::Gated).then_some(1), ..StdioMode::default() };
        let job = run::job("shop", "task", command.pod(&Template::bare(), stdio), Lifetime::default());
        let mut runner = Runner::new(&session, &policy.clone().into(), ObjectFilter::of([&job]));
        runner.follower.watch(watch_specs([&Target::new(job.clone(), Resource::jobs(), &policy)]));
        runner.follower.sync(Importance::Optional).await.unwrap();
        if kind != Kind::Recorded {
            runner
                .set_kind(JobKind::Command(CommandJobs::check(&session, &command, "run", stdio, &job).await.unwrap()));
        }
        Self { api, session, operation, runner, job, kind }
    }

    async fn running(kind: Kind) -> Self {
        let mut fixture = Self::new(kind).await;
        fixture.create();
        fixture.pass(1).await.unwrap();
        fixture.api.merge(&fixture.job, json!({"spec": {"suspend": false}}));
        let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "task",
            "uid": fixture.stored().uid(), "controller": true});
        let status = json!({"name": "run", "state": {"running": {"startedAt": fixture.session.now()}}});
        let rest = json!({"metadata": {"ownerReferences": [owner], "creationTimestamp": fixture.session.now()},
            "spec": fixture.job.pod_spec().0,
            "status": {"phase": "Running", "startTime": fixture.session.now(), "containerStatuses": [status]}});
        fixture.api.put(object(&Resource::pods(), "task-aaaaa", rest));
        fixture.pass(5).await.unwrap();
        fixture
    }

    fn create(&mut self) {
        self.runner.create(self.job.clone(), matches!(self.kind, Kind::Attached | Kind::Gated).then(Console::default));
    }

    fn stored(&self) -> Object {
        self.api.get(&self.job).unwrap()
    }

    fn pod(&self) -> Object {
        object(&Resource::pods(), "task-aaaaa", json!({}))
    }

    fn exit(&self, code: i32) {
        let state = json!({"terminated": {"exitCode": code, "finishedAt": self.session.now()}});
        let phase = if code == 0 { "Succeeded" } else { "Failed" };
        self.api.merge(
            &self.pod(),
            json!({"status": {"phase": phase, "containerStatuses": [{"name": "run", "state": state}]}}),
        );
    }

    fn end_job(&self, condition: &str) {
        self.api.merge(&self.job, json!({"status": {"conditions": [{"type": condition, "status": "True"}]}}));
    }

    async fn pass(&mut self, count: u64) -> Result<(), Stop> {
        let run = async {
            loop {
                self.runner.advance();
                self.runner.step().await?;
            }
        };
        tokio::time::timeout(seconds(count), run).await.unwrap_or(Ok(()))
    }

    async fn ending(&mut self) -> Option<(Ending, Vec<CauseCode>)> {
        self.pass(5).await.unwrap();
        let (name, tracker) = (self.job.reference(), &self.runner.follower.tracker);
        Some((self.runner.ending(&name)?, tracker.get(&name)?.report.causes.iter().map(|cause| cause.code).collect()))
    }

    /// The path's last two parts and the grace period of each deletion so far.
    fn deletions(&self) -> Vec<String> {
        let state = self.api.state();
        let deletions = state.requests.iter().filter(|(_, method, ..)| method == Method::DELETE);
        deletions
            .map(|(.., uri, body)| format!("{} {}", uri.split("/shop/").nth(1).unwrap(), body["gracePeriodSeconds"]))
            .collect()
    }
}

#[tokio::test(start_paused = true)]
async fn an_exit_ends_a_command_at_once_and_any_other_job_with_its_condition() {
    for kind in EACH_KIND {
        for (code, condition, ending, causes) in
            [(0, "Complete", Ending::Succeeded, vec![]), (3, "Failed", Ending::Failed, vec![CauseCode::JobFailed])]
        {
            let mut fixture = Fixture::running(kind).await;
            assert_eq!(fixture.ending().await, None);
            fixture.exit(code);
            assert_eq!(fixture.ending().await.is_some(), kind == Kind::Attached);
            fixture.end_job(condition);
            assert_eq!(fixture.ending().await, Some((ending, causes)), "{kind:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_is_evicted_and_exits_with_0_has_failed_whoever_runs_it() {
    for kind in EACH_KIND {
        let mut fixture = Fixture::running(kind).await;
        let deadline = fixture.session.now() + seconds(10);
        fixture.api.merge(
            &fixture.pod(),
            json!({"metadata": {"deletionTimestamp": deadline, "deletionGracePeriodSeconds": 10}}),
        );
        fixture.pass(2).await.unwrap();
        fixture.exit(0);
        fixture.api.delete(&fixture.pod());
        fixture.end_job("Complete");
        assert_eq!(fixture.ending().await, Some((Ending::Failed, vec![CauseCode::PodFailed])), "{kind:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_has_its_log_before_it_is_an_ending() {
    let mut fixture = Fixture::running(Kind::Recorded).await;
    fixture.api.state().logs.insert("task-aaaaa".to_owned(), "no database");
    let end = Instant::now() + seconds(1);
    fixture.api.misbehave(move |_, uri| (uri.contains("/log") && Instant::now() < end).then_some(Fault::Silence));
    fixture.exit(3);
    fixture.end_job("Failed");
    fixture.pass(2).await.unwrap();
    assert_eq!(fixture.runner.ending(&fixture.job.reference()), None);
    assert!(fixture.ending().await.is_some());
    assert_eq!(fixture.runner.follower.tracker.all()[0].report.causes[0].log, ["no database"]);
}

#[tokio::test(start_paused = true)]
async fn a_lost_answer_and_a_webhook_that_comes_back_give_one_job_whoever_runs_it() {
    for kind in EACH_KIND {
        let mut fixture = Fixture::new(kind).await;
        fixture.api.fail_next(Method::POST, [WEBHOOK_DOWN; 15].into_iter().chain([Fault::LostAnswer, WEBHOOK_DOWN]));
        fixture.create();
        fixture.pass(29).await.unwrap();
        assert!(fixture.runner.rejection().is_none() && fixture.runner.follower.tracker.all()[0].is_written());
        assert_eq!(is_held(&fixture.stored()), kind == Kind::Recorded);
        let owners =
            fixture.api.get(&secret("task")).map(|secret| secret.at("metadata.ownerReferences").0[0]["uid"].clone());
        assert_eq!(owners, (kind != Kind::Recorded).then(|| json!(fixture.stored().uid())));
    }
}

#[tokio::test(start_paused = true)]
async fn a_webhook_that_stays_down_rejects_a_command_and_has_an_owner_start_over() {
    for kind in EACH_KIND {
        let mut fixture = Fixture::new(kind).await;
        fixture.api.misbehave(|method, _| (method == Method::POST).then_some(WEBHOOK_DOWN));
        fixture.create();
        assert_eq!(fixture.pass(35).await.is_err(), kind == Kind::Recorded);
        let rejected = (kind != Kind::Recorded).then(|| (Ending::Failed, vec![CauseCode::Rejected]));
        assert_eq!(fixture.ending().await, rejected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_job_whose_secret_is_refused_is_deleted_even_where_jobs_are_kept() {
    let mut fixture = Fixture::new(Kind::Attached).await;
    fixture.api.misbehave(|_, uri| uri.contains("secrets").then_some(Fault::Status(403, "exceeded quota")));
    fixture.create();
    assert_eq!(fixture.ending().await, Some((Ending::Failed, vec![CauseCode::Rejected])));
    fixture.runner.finish_all(true, &Err(Stop::Failed)).await.unwrap();
    assert!(fixture.api.get(&fixture.job).is_none());
}

#[tokio::test(start_paused = true)]
async fn a_job_whose_create_is_unanswered_at_an_interrupt_is_found_and_deleted() {
    let mut fixture = Fixture::new(Kind::Attached).await;
    fixture.api.fail_next(Method::POST, [Fault::LostAnswer, Fault::Silence]);
    fixture.create();
    fixture.pass(1).await.unwrap();
    assert!(fixture.api.get(&fixture.job).is_some());
    fixture.runner.finish_all(false, &Err(Stop::Interrupted)).await.unwrap();
    assert!(fixture.api.get(&fixture.job).is_none());
}

#[tokio::test(start_paused = true)]
async fn a_running_command_gets_its_grace_period_and_its_last_output_is_relayed() {
    let mut fixture = Fixture::running(Kind::Attached).await;
    fixture.runner.finish(&fixture.job.reference(), false);
    fixture.pass(8).await.unwrap();
    assert_eq!(fixture.deletions(), ["jobs/task null"]);
    fixture.api.state().logs.insert("task-aaaaa".to_owned(), "bye");
    fixture.exit(143);
    fixture.runner.finish_all(false, &Err(Stop::Interrupted)).await.unwrap();
    assert_eq!(fixture.deletions().last().unwrap(), "pods/task-aaaaa 0");
    assert!(
        events(&mut fixture.operation)
            .iter()
            .any(|event| matches!(event, Event::Output(output) if output.bytes == b"bye\n"))
    );
}

#[tokio::test(start_paused = true)]
async fn a_kept_command_is_stopped_and_keeps_its_pod() {
    let mut fixture = Fixture::running(Kind::Attached).await;
    fixture.runner.finish(&fixture.job.reference(), true);
    fixture.pass(1).await.unwrap();
    assert_eq!(fixture.api.get(&fixture.pod()).unwrap().at("spec.activeDeadlineSeconds").int(), Some(1));
    fixture.exit(143);
    fixture.runner.finish_all(true, &Err(Stop::TimedOut)).await.unwrap();
    assert_eq!(fixture.deletions(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn the_deadline_is_renewed_until_the_command_starts_and_then_removed() {
    let mut waiting = Fixture::new(Kind::Gated).await;
    waiting.create();
    waiting.pass(605).await.unwrap();
    assert_eq!(waiting.stored().at("spec.activeDeadlineSeconds").count(), 600 + TIMEOUT.as_secs() as u32);
    assert_eq!(waiting.runner.not_run(&waiting.job.reference()), None);
    waiting.api.misbehave(|method, _| (method == Method::PATCH).then_some(Fault::Silence));
    waiting.pass(TIMEOUT.as_secs()).await.unwrap();
    assert_eq!(waiting.runner.not_run(&waiting.job.reference()), Some(NotRun::HeartbeatLapsed));

    for kind in [Kind::Attached, Kind::Detached] {
        assert!(!Fixture::running(kind).await.stored().at("spec.activeDeadlineSeconds").exists());
    }
}

#[tokio::test(start_paused = true)]
async fn a_job_that_is_finished_before_its_turn_is_never_created() {
    let mut fixture = Fixture::new(Kind::Attached).await;
    fixture.create();
    fixture.runner.finish_all(false, &Err(Stop::Interrupted)).await.unwrap();
    assert_eq!(fixture.api.times_of(Method::POST, "/jobs"), []);
}
