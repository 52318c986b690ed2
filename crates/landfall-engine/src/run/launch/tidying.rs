//! Stopping a command, and removing its Job.

use landfall_core::check::Resource;
use landfall_core::object::Object;
use landfall_core::run::Fate;

use super::Launch;
use crate::api::Request;
use crate::run::jobs::{self, PARTING_TIME};
use crate::session::Stop;

impl Launch<'_> {
    /// Stops the command if it runs, and removes what is not to be kept.
    pub(super) async fn tidy(&mut self, result: &Result<(), Stop>, is_locked: bool) {
        if self.is_detached && result.is_ok() {
            return;
        }
        let (session, name) = (self.session, self.job.reference());
        let is_away = matches!(result, Err(Stop::Unknown(_)));
        let limit = if is_away { PARTING_TIME } else { jobs::removal_time(self.job.pod_spec()) };
        let keeps = self.run.keeps && !is_locked;
        let mut tidied = tokio::select! {
            tidied = session.briefly(limit, self.stop(keeps, is_locked)) => tidied,
            () = session.insistence() => Err(Stop::Interrupted),
        };
        if matches!(tidied, Err(Stop::Interrupted)) && !keeps {
            tidied = session.briefly(PARTING_TIME, self.remove()).await;
        }
        match tidied {
            Ok(()) if keeps => session.note(format!("{name} is kept; landfall delete {name} removes it")),
            Ok(()) => {}
            Err(stop) => session.note(format!("{name} may still be there ({stop}); landfall delete {name} removes it")),
        }
    }

    async fn stop(&mut self, keeps: bool, is_locked: bool) -> Result<(), Stop> {
        if self.job.uid().is_empty() {
            let request = Request::object(&Resource::jobs(), self.job.namespace(), self.job.name());
            let Some(job) = self.session.find(request).await? else { return Ok(()) };
            self.job = job;
        }
        self.look();
        let is_over = |launch: &Self| launch.relayed.exit.is_some() || launch.relayed.refusal.is_some() || is_locked;
        let is_at_work = |launch: &Self| launch.is_running() && launch.lead.is_some() && !is_over(launch);
        let may_go_on = |pod: &Object| {
            matches!(self.fate, Fate::Pending | Fate::Running) || pod.at("status.phase").text() == "Pending"
        };
        match &self.pod {
            Some(pod) if keeps && self.relayed.exit.is_none() && may_go_on(pod) => {
                jobs::halt(self.session, pod).await?
            }
            _ if keeps => return Ok(()),
            _ if is_at_work(self) => jobs::delete(self.session, vec![self.job.clone()], Vec::new()).await?,
            _ => return self.remove().await,
        }
        while is_at_work(self) {
            self.step().await;
            self.look();
        }
        let _ = tokio::time::timeout(PARTING_TIME, self.await_output()).await;
        if keeps { Ok(()) } else { self.remove().await }
    }

    async fn remove(&mut self) -> Result<(), Stop> {
        jobs::delete(self.session, vec![self.job.clone()], Vec::from_iter(self.pod.clone())).await?;
        self.follower.await_gone(vec![&self.job]).await;
        Ok(())
    }
}
