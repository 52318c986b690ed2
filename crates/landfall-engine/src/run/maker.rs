//! Making a run's Jobs, each with its Secret and its heartbeat.

use std::sync::Arc;

use landfall_core::check::Resource;
use landfall_core::fault::{Fault, Faults};
use landfall_core::input::Manifest;
use landfall_core::object::Object;
use landfall_core::run::Command;

use super::heartbeat::{self, Heartbeat};
use crate::api::{Error, Request};
use crate::session::{Session, Stop};

#[derive(Clone)]
pub(crate) struct JobMaker {
    session: Arc<Session>,
    command: Arc<Command>,
    /// A deadline that could not be renewed would end a live run.
    pub(crate) may_patch: bool,
}

impl JobMaker {
    /// Finds out what the user may do, and changes nothing. `job` is like the Jobs to come.
    pub(crate) async fn check(session: &Arc<Session>, command: &Command, job: &Object) -> Result<Self, Stop> {
        let rehearse = async {
            let Some(secret) = command.secret(job) else { return Ok(()) };
            session.masker.learn_own(&secret);
            match session.call(Request::create(&secrets(), &secret).dry_run()).await {
                Ok(_) => Ok(()),
                Err(error) => Err(refusal_of(&secret, error)),
            }
        };
        let (may_patch, rehearsed) = tokio::join!(heartbeat::is_allowed(session, job), rehearse);
        rehearsed?;
        Ok(Self { session: session.clone(), command: Arc::new(command.clone()), may_patch: may_patch? })
    }

    /// To be called just before `job` is made.
    pub(crate) fn start_heartbeat(&self, job: &mut Object) -> Option<Heartbeat> {
        self.may_patch.then(|| Heartbeat::start(&self.session, job)).flatten()
    }

    /// Makes the Secret of a stored Job. It comes second so that it has an owner from its first moment.
    pub(crate) async fn add_secret(&self, job: &Object) -> Result<(), Stop> {
        let Some(secret) = self.command.secret(job) else { return Ok(()) };
        self.session.masker.learn_own(&secret);
        match self.session.call(Request::create(&secrets(), &secret)).await {
            // It is from an attempt whose answer was lost.
            Err(error) if error.code() == Some(409) && error.to_string().contains("already exists") => Ok(()),
            Err(error) => Err(refusal_of(&secret, error)),
            Ok(_) => Ok(()),
        }
    }

    /// Says what a killed run would leave, where that cannot be prevented.
    pub(crate) fn warn_if_unguarded(&self, what: &str) {
        if !self.may_patch {
            self.session.note(format!("patching Jobs is forbidden, so {what} stays if Landfall is killed"));
        }
    }
}

fn secrets() -> Resource {
    Resource::built_in("v1", "Secret", "secrets", true)
}

fn refusal_of(secret: &Object, error: Error) -> Stop {
    let Error::Refused(refusal, _) = error else { return error.into() };
    if refusal.is_missing_right() {
        let hint = "ask for the right to create Secrets; a value that is not secret can go in the command: -- env KEY=VALUE COMMAND";
        return Fault::new(format!("-e needs a Secret for its values: {refusal}")).with_hint(hint).into();
    }
    let faults = Faults::check(refusal.faults(&Manifest::generated(secret.clone())));
    faults.map_or_else(Stop::Refused, |()| Stop::Unknown(refusal.to_string()))
}
