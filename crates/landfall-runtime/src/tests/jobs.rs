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

/// One Job, whose controller and kubelet the test plays.
struct Play {
    api: FakeApi,
    session: Arc<Session>,
    operation: Operation,
    runner: Runner,
    job: Object,
    kind: Kind,
}

impl Play {
    async fn new(kind: Kind) -> Self {
        let api = FakeApi::default();
        let ((session, operation), policy) = (api.session().await, Policy::for_jobs([]));
        let variables = vec![("KEY".to_owned(), "hunter22".to_owned())];
        let command = Command { words: vec!["work".to_owned()], variables, ..Command::default() };
        let stdio = StdioMode { gate: (kind == Kind::Gated).then_some(1), ..StdioMode::default() };
        let job = run::job("shop", "task", command.pod(&Template::bare(), stdio), Lifetime::default());
        let mut runner = Runner::new(&session, &policy.clone().into(), ObjectFilter::of([&job]));
        runner.follower.watch(watch_specs([&Target::new(job.clone().into(), Resource::jobs(), &policy)]));
        runner.follower.sync(Importance::Optional).await.unwrap();
        if kind != Kind::Recorded {
            runner
                .set_kind(JobKind::Command(CommandJobs::check(&session, &command, "run", stdio, &job).await.unwrap()));
        }
        Self { api, session, operation, runner, job, kind }
    }

    async fn running(kind: Kind) -> Self {
        let mut play = Self::new(kind).await;
        play.create();
        play.pass(1).await.unwrap();
        play.api.merge(&play.job, json!({"spec": {"suspend": false}}));
        let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "task", "uid": play.stored().uid(), "controller": true});
        let status = json!({"name": "run", "state": {"running": {"startedAt": play.session.now()}}});
        let rest = json!({"metadata": {"ownerReferences": [owner], "creationTimestamp": play.session.now()},
            "spec": play.job.pod_spec().0,
            "status": {"phase": "Running", "startTime": play.session.now(), "containerStatuses": [status]}});
        play.api.put(object(&Resource::pods(), "task-aaaaa", rest));
        play.pass(5).await.unwrap();
        play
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
            let mut play = Play::running(kind).await;
            assert_eq!(play.ending().await, None);
            play.exit(code);
            assert_eq!(play.ending().await.is_some(), kind == Kind::Attached);
            play.end_job(condition);
            assert_eq!(play.ending().await, Some((ending, causes)), "{kind:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_is_evicted_and_exits_with_0_has_failed_whoever_runs_it() {
    for kind in EACH_KIND {
        let mut play = Play::running(kind).await;
        let deadline = play.session.now() + seconds(10);
        play.api
            .merge(&play.pod(), json!({"metadata": {"deletionTimestamp": deadline, "deletionGracePeriodSeconds": 10}}));
        play.pass(2).await.unwrap();
        play.exit(0);
        play.api.delete(&play.pod());
        play.end_job("Complete");
        assert_eq!(play.ending().await, Some((Ending::Failed, vec![CauseCode::PodFailed])), "{kind:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_has_its_log_before_it_is_an_ending() {
    let mut play = Play::running(Kind::Recorded).await;
    play.api.state().logs.insert("task-aaaaa".to_owned(), "no database");
    let end = Instant::now() + seconds(1);
    play.api.misbehave(move |_, uri| (uri.contains("/log") && Instant::now() < end).then_some(Fault::Silence));
    play.exit(3);
    play.end_job("Failed");
    play.pass(2).await.unwrap();
    assert_eq!(play.runner.ending(&play.job.reference()), None);
    assert!(play.ending().await.is_some());
    assert_eq!(play.runner.follower.tracker.all()[0].report.causes[0].log, ["no database"]);
}

#[tokio::test(start_paused = true)]
async fn a_lost_answer_and_a_webhook_that_comes_back_give_one_job_whoever_runs_it() {
    for kind in EACH_KIND {
        let mut play = Play::new(kind).await;
        play.api.fail_next(Method::POST, [WEBHOOK_DOWN; 15].into_iter().chain([Fault::LostAnswer, WEBHOOK_DOWN]));
        play.create();
        play.pass(29).await.unwrap();
        assert!(play.runner.rejection().is_none() && play.runner.follower.tracker.all()[0].is_written());
        assert_eq!(is_held(&play.stored()), kind == Kind::Recorded);
        let owners =
            play.api.get(&secret("task")).map(|secret| secret.at("metadata.ownerReferences").0[0]["uid"].clone());
        assert_eq!(owners, (kind != Kind::Recorded).then(|| json!(play.stored().uid())));
    }
}

#[tokio::test(start_paused = true)]
async fn a_webhook_that_stays_down_rejects_a_command_and_has_an_owner_start_over() {
    for kind in EACH_KIND {
        let mut play = Play::new(kind).await;
        play.api.misbehave(|method, _| (method == Method::POST).then_some(WEBHOOK_DOWN));
        play.create();
        assert_eq!(play.pass(35).await.is_err(), kind == Kind::Recorded);
        let rejected = (kind != Kind::Recorded).then(|| (Ending::Failed, vec![CauseCode::Rejected]));
        assert_eq!(play.ending().await, rejected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_job_whose_secret_is_refused_is_deleted_even_where_jobs_are_kept() {
    let mut play = Play::new(Kind::Attached).await;
    play.api.misbehave(|_, uri| uri.contains("secrets").then_some(Fault::Status(403, "exceeded quota")));
    play.create();
    assert_eq!(play.ending().await, Some((Ending::Failed, vec![CauseCode::Rejected])));
    play.runner.finish_all(true, &Err(Stop::Failed)).await.unwrap();
    assert!(play.api.get(&play.job).is_none());
}

#[tokio::test(start_paused = true)]
async fn a_job_whose_create_is_unanswered_at_an_interrupt_is_found_and_deleted() {
    let mut play = Play::new(Kind::Attached).await;
    play.api.fail_next(Method::POST, [Fault::LostAnswer, Fault::Silence]);
    play.create();
    play.pass(1).await.unwrap();
    assert!(play.api.get(&play.job).is_some());
    play.runner.finish_all(false, &Err(Stop::Interrupted)).await.unwrap();
    assert!(play.api.get(&play.job).is_none());
}

#[tokio::test(start_paused = true)]
async fn a_command_at_work_gets_its_grace_period_and_its_last_output_is_passed_on() {
    let mut play = Play::running(Kind::Attached).await;
    play.runner.finish(&play.job.reference(), false);
    play.pass(8).await.unwrap();
    assert_eq!(play.deletions(), ["jobs/task null"]);
    play.api.state().logs.insert("task-aaaaa".to_owned(), "bye");
    play.exit(143);
    play.runner.finish_all(false, &Err(Stop::Interrupted)).await.unwrap();
    assert_eq!(play.deletions().last().unwrap(), "pods/task-aaaaa 0");
    assert!(
        events(&mut play.operation)
            .iter()
            .any(|event| matches!(event, Event::Output(output) if output.bytes == b"bye\n"))
    );
}

#[tokio::test(start_paused = true)]
async fn a_kept_command_is_stopped_and_keeps_its_pod() {
    let mut play = Play::running(Kind::Attached).await;
    play.runner.finish(&play.job.reference(), true);
    play.pass(1).await.unwrap();
    assert_eq!(play.api.get(&play.pod()).unwrap().at("spec.activeDeadlineSeconds").int(), Some(1));
    play.exit(143);
    play.runner.finish_all(true, &Err(Stop::TimedOut)).await.unwrap();
    assert_eq!(play.deletions(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn the_deadline_is_moved_until_the_command_starts_and_then_removed() {
    let mut waiting = Play::new(Kind::Gated).await;
    waiting.create();
    waiting.pass(605).await.unwrap();
    assert_eq!(waiting.stored().at("spec.activeDeadlineSeconds").count(), 600 + TIMEOUT.as_secs() as u32);
    assert_eq!(waiting.runner.not_run(&waiting.job.reference()), None);
    waiting.api.misbehave(|method, _| (method == Method::PATCH).then_some(Fault::Silence));
    waiting.pass(TIMEOUT.as_secs()).await.unwrap();
    assert_eq!(waiting.runner.not_run(&waiting.job.reference()), Some(NotRun::HeartbeatLapsed));

    for kind in [Kind::Attached, Kind::Detached] {
        assert!(!Play::running(kind).await.stored().at("spec.activeDeadlineSeconds").exists());
    }
}
