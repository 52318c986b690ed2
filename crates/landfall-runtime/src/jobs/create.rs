//! Creating a Job, with its Secret and its heartbeat.

use std::sync::Arc;
use std::time::Duration;

use landfall_core::fault::{Fault, Faults};
use landfall_core::gate::StdioMode;
use landfall_core::input::Manifest;
use landfall_core::job::is_job;
use landfall_core::object::Object;
use landfall_core::resource::Resource;
use landfall_core::run::Command;
use landfall_core::track::Target;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::heartbeat::{self, Heartbeat};
use super::{Console, Job, Runner, WriteResult};
use crate::api::{Error, Request};
use crate::client::Client;
use crate::session::{Session, Stop};
use crate::write::{self, CreateOptions};

/// Marks a Job that is suspended only until its owner has recorded it.
const HELD: &str = "landfall.dev/held";
/// How long a cancelled create may still take, before the Job is looked up instead.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub enum JobKind {
    /// The Jobs of a `run`, which must not outlive a Landfall that is killed.
    Command(Arc<CommandJobs>),
    /// Jobs whose owner records them, and reconciles again after an error. They are created [held](hold).
    Recorded { is_strict: bool },
}

/// What all the Jobs of one `run` share.
pub struct CommandJobs {
    command: Command,
    pub(super) container: String,
    /// Applies to the Jobs whose container has `stdin` set.
    stdio: StdioMode,
    /// Without this permission there is no heartbeat: a deadline that cannot be renewed would end a live run.
    pub may_patch: bool,
}

impl CommandJobs {
    /// Checks the user's permissions with dry runs. `job` is a sample of the Jobs to be created.
    pub async fn check(
        session: &Session,
        command: &Command,
        container: &str,
        stdio: StdioMode,
        job: &Object,
    ) -> Result<Arc<Self>, Stop> {
        let dry_run = async {
            let Some(secret) = command.secret(job) else { return Ok(()) };
            session.events.masker.learn_own(&secret);
            match session.client.call(Request::create(&Resource::secrets(), &secret).dry_run()).await {
                Ok(_) => Ok::<_, Stop>(()),
                Err(error) => Ok(Faults::check(faults_of_secret(&secret, error)?)?),
            }
        };
        let (may_patch, checked) = tokio::join!(heartbeat::is_allowed(session, job), dry_run);
        checked?;
        Ok(Arc::new(Self { command: command.clone(), container: container.to_owned(), stdio, may_patch: may_patch? }))
    }

    /// Without a heartbeat, warns that `what` is left behind if Landfall is killed.
    pub fn warn_if_no_heartbeat(&self, session: &Session, what: &str) {
        if !self.may_patch {
            session.events.note(format!("patching Jobs is forbidden, so {what} stays if Landfall is killed"));
        }
    }
}

impl Runner {
    /// Creates a Job in the background, and follows it. With a console, its command's output is relayed.
    pub fn create(&mut self, mut object: Object, console: Option<Console>) {
        let (name, cancel) = (object.reference(), CancellationToken::new());
        let mut target = Target::new(object.clone(), Resource::jobs(), self.follower.tracker.policy());
        let mut job = Job { creating: Some(cancel.clone()), ..Job::default() };
        match &self.kind {
            JobKind::Recorded { .. } => hold(&mut object),
            JobKind::Command(jobs) => {
                let container = object.pod_spec().key("containers").find("name", &jobs.container);
                job.stdio = container.filter(|spec| spec.key("stdin").is_true()).map_or(job.stdio, |_| jobs.stdio);
                job.heartbeat = jobs.may_patch.then(|| Heartbeat::start(&self.session, &mut object)).flatten();
                (target.command, job.console) = (console.as_ref().map(|_| jobs.container.clone()), console);
            }
        }
        let grace_period = object.pod_spec().key("terminationGracePeriodSeconds").count_or(30);
        self.grace_period = self.grace_period.max(Duration::from_secs(grace_period.into()));
        self.follower.tracker.forget(&name);
        self.follower.tracker.expect(&target, None);
        self.jobs.insert(name.clone(), job);
        let (session, kind) = (self.session.clone(), self.kind.clone());
        self.write(async move {
            if cancel.is_cancelled() {
                return Ok(WriteResult::Created(name, None, Vec::new()));
            }
            let gives_up = async {
                cancel.cancelled().await;
                tokio::time::sleep(CANCEL_TIMEOUT).await;
            };
            let (stored, faults) = tokio::select! {
                created = create(&session, &kind, &object) => created?,
                () = gives_up => (session.client.get(&Resource::jobs(), &object).await?, Vec::new()),
            };
            Ok(WriteResult::Created(name, stored, faults))
        });
    }
}

/// Returns the Job if it was created, and any faults that keep it from running.
async fn create(session: &Session, kind: &JobKind, job: &Object) -> Result<(Option<Object>, Vec<Fault>), Error> {
    let is_recorded = matches!(kind, JobKind::Recorded { .. });
    let is_strict = matches!(kind, JobKind::Recorded { is_strict: true });
    let options = CreateOptions { is_strict, ..CreateOptions::default() };
    let stored = match write::create(&session.client, &Resource::jobs(), job, options).await {
        // An owner that reconciles again can wait for a quota, webhook or permission to be fixed.
        Err(Error::Refused(refusal, _))
            if !is_recorded || !refusal.may_clear_up() && !refusal.is_forbidden_by_rbac() =>
        {
            return Ok((None, refusal.faults(&Manifest::generated(job.clone()))));
        }
        stored => stored?,
    };
    let JobKind::Command(jobs) = kind else { return Ok((Some(stored), Vec::new())) };
    // The Secret is created after the Job, so that it always has an owner reference.
    let mut faults = Vec::new();
    if let Some(secret) = jobs.command.secret(&stored) {
        session.events.masker.learn_own(&secret);
        if let Err(error) = write::create(&session.client, &Resource::secrets(), &secret, options).await {
            faults = faults_of_secret(&secret, error)?;
            faults.iter_mut().for_each(|fault| fault.object = Some(job.reference().into()));
        }
    }
    Ok((Some(stored), faults))
}

fn faults_of_secret(secret: &Object, error: Error) -> Result<Vec<Fault>, Error> {
    let Error::Refused(refusal, _) = error else { return Err(error) };
    if !refusal.is_forbidden_by_rbac() {
        return Ok(refusal.faults(&Manifest::generated(secret.clone())));
    }
    let hint = "ask for permission to create Secrets; \
        a value that is not secret can go in the command: -- env KEY=VALUE COMMAND";
    Ok(vec![Fault::new(format!("-e needs a Secret for its values: {refusal}")).with_hint(hint)])
}

/// Suspends a Job until [`resume`], and removes its TTL.
///
/// Otherwise a Job that is missing after a crash might never have been created, or might have run and been deleted.
pub fn hold(object: &mut Object) {
    if is_job(object) {
        object.remove(&["spec", "ttlSecondsAfterFinished"]);
        if !object.at("spec.suspend").is_true() {
            object.set(&["spec", "suspend"], true);
            object.set(&["metadata", "annotations", HELD], "true");
        }
    }
}

pub fn is_held(object: &Object) -> bool {
    object.annotation(HELD).is_some()
}

/// Starts a held Job. Returns `None` if it is gone.
pub async fn resume(client: &Client, job: &Object) -> Result<Option<Object>, Error> {
    let patch = json!({"metadata": {"uid": job.uid(), "annotations": {HELD: null}}, "spec": {"suspend": false}});
    client.find(Request::merge(&Resource::jobs(), job, &patch)).await
}
