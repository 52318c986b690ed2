//! Going back: by itself after a failure, or to the revision that the user asks for.

use std::collections::HashSet;
use std::sync::Arc;

use landfall_core::app::differs_only_in_counts;
use landfall_core::check::Resource;
use landfall_core::fault::Fault;
use landfall_core::input::Manifest;
use landfall_core::judge::{CauseCode, rejection};
use landfall_core::object::{Identity, Object};
use landfall_core::plan::{Guard, MANAGER, Occasion};
use landfall_core::release::Record;
use tokio::time::Instant;

use super::deploy::{Aftermath, Deploy};
use super::{Mode, Pass, Release, planning};
use crate::api::{Discovery, Request};
use crate::options::Caution;
use crate::session::{Session, Stop};
use crate::{ApplyOptions, Event, Outcome, Verdict, removal};

/// The record to roll back to: `wanted`, or else the last good one that differs from the present, or else the last such
/// that was not waited for.
pub(super) async fn chosen_revision(
    Release { history, latest }: &Release,
    wanted: Option<u32>,
) -> Result<Record, Stop> {
    let latest = latest.as_ref().ok_or_else(|| history.absence())?;
    if let Some(number) = wanted {
        return history.read(number).await;
    }
    let before = || history.heads().rev().filter(|head| head.number < latest.revision.number);
    let earlier = before().filter(|head| head.is_good).chain(before().filter(|head| head.is_unjudged));
    let earlier: Vec<u32> = earlier.map(|head| head.number).collect();
    let is_in_place = latest.revision.outcome == Some(Outcome::Succeeded);
    // After a rollback, the revision that it restored is the very one that is running.
    let mut running: HashSet<u32> = latest.revision.restores.filter(|_| is_in_place).into_iter().collect();
    let mut same = None;
    for number in earlier {
        let record = history.read(number).await?;
        let is_running = running.contains(&number)
            || record.revision.restores.is_some_and(|restored| running.contains(&restored))
            || is_in_place && differs_only_in_counts(&record.manifests, &latest.manifests);
        if !is_running {
            return Ok(record);
        }
        running.extend(record.revision.restores);
        same = same.or(Some(record));
    }
    let fault = Fault::new(format!(
        "the release {:?} has no good revision before {}",
        history.release.name, latest.revision.number
    ));
    same.ok_or_else(|| fault.with_hint("landfall history shows its revisions, and any of them can be named").into())
}

/// Rolls a failed apply back, if there is something to go back to, and adds the rollback's verdict.
pub(super) async fn if_due(pass: Pass<'_>, mut verdict: Verdict, aftermath: Aftermath) -> Verdict {
    let (session, good) = (pass.session, pass.last_good());
    if pass.mode != Mode::Apply || pass.options.skips_rollback || !aftermath.is_undoable {
        return verdict;
    }
    if verdict.causes.iter().any(|cause| cause.code == CauseCode::Superseded) {
        session.note("nothing is rolled back, since that would undo the other change too".to_owned());
        return verdict;
    }
    let runs_once = |object: &&Object| {
        pass.options
            .wait
            .policy
            .rules
            .find(object.group_kind(), None)
            .ok()
            .flatten()
            .is_some_and(|rule| rule.runs_once(object))
    };
    for object in aftermath.originals.iter().filter(runs_once) {
        session.note(format!("{} is not put back, since that would run it again", object.reference()));
    }
    if good.is_none() && aftermath.originals.iter().all(|object| runs_once(&object)) {
        if pass.release.is_some() && !pass.options.deletes_on_failure {
            session.note("there is no good revision to go back to, so the objects are left for inspection".to_owned());
        }
        return verdict;
    }
    session.emit(Event::Rollback { revision: good, causes: verdict.causes.clone() });
    session.set_timeout(pass.options.rollback_timeout.unwrap_or(pass.options.wait.timeout));
    let started = Instant::now();
    // What the user allowed for the change, they have not allowed for its undoing.
    let options = ApplyOptions {
        caution: Caution::default(),
        deletes_data: false,
        replaces_running: false,
        reruns: false,
        creates_namespace: false,
        deletes_on_failure: false,
        wait: pass.options.wait.clone().logs(false).until_running(false),
        ..pass.options.clone()
    };
    let own_namespaces = if good.is_some() { aftermath.namespaces } else { HashSet::new() };
    let mut pass = Pass { options: &options, mode: Mode::Undo(good), own_namespaces, ..pass };
    let originals = if pass.release.is_some() { Vec::new() } else { aftermath.originals };
    let mut faults = Vec::new();
    let prepared = async {
        if good.is_some() {
            withdraw(session, aftermath.jobs).await?;
        }
        prepare(&pass, originals, &aftermath.displaced, &mut faults).await
    };
    let mut undone = match session.bounded(prepared).await {
        Ok(deploy) => deploy.carry_out(&mut pass).await.0,
        Err(stop) => session.verdict(Err(stop), Vec::new()),
    };
    if !faults.is_empty() {
        undone.causes.extend(session.masked(faults).iter().filter_map(rejection));
        undone.outcome = if undone.outcome == Outcome::Succeeded { Outcome::Failed } else { undone.outcome };
    }
    (undone.elapsed, undone.restores) = (started.elapsed(), good);
    (verdict.rollback, verdict.rollback_verdict) = (Some(undone.outcome), Some(Box::new(undone)));
    verdict
}

/// Deletes the Jobs in which nothing has started. They would start some day, against the revision before theirs.
async fn withdraw(session: &Arc<Session>, jobs: Vec<Object>) -> Result<(), Stop> {
    session.check_lease().await;
    let jobs = jobs.into_iter().map(|job| (job, Resource::jobs())).collect();
    let (doomed, _) = removal::sift(session, Guard::new(Occasion::Prune), jobs).await?;
    for (doomed, result) in doomed.iter().zip(removal::delete_all(session, &doomed, false).await) {
        let job = doomed.object().reference();
        session.note(match result {
            Ok(_) => format!("{job} had not started, and is deleted so that it never does"),
            Err(error) => format!("{job} may still start, and cannot be deleted: {error}"),
        });
    }
    Ok(())
}

/// An object that cannot be put back is left out, with its faults, so that the others still are.
async fn prepare(
    pass: &Pass<'_>,
    originals: Vec<Object>,
    displaced: &[(Object, Resource)],
    faults: &mut Vec<Fault>,
) -> Result<Deploy, Stop> {
    let mut manifests = match pass.release.as_ref().zip(pass.mode.restores()) {
        Some((release, good)) => release.history.read(good).await?.manifests,
        None => originals,
    };
    if let Some((app, latest)) = pass.app.as_ref().zip(pass.latest()) {
        crate::app::go_back(pass.session, &mut manifests, latest, Some(&app.before)).await?;
    }
    pass.session.check_lease().await;
    // Under a manager of their own, so that the next apply leaves them alone as the last one did.
    let manager = format!("{MANAGER}-restored-{}", pass.operation);
    for (values, resource) in displaced {
        if let Err(error) = pass.session.call(Request::apply(resource, values, true).managed_by(&manager)).await {
            pass.session.note(format!(
                "{}: what others had set cannot be put back (status {})",
                values.reference(),
                error.code().unwrap_or_default()
            ));
        }
    }
    let manifests = manifests.into_iter().map(Manifest::generated).collect();
    let mut planned = planning::plan(pass, Discovery::new(pass.session), manifests, faults).await?;
    let faulty: HashSet<Identity> =
        faults.iter().filter_map(|fault| fault.object.as_deref()).map(Identity::from).collect();
    let left_out = planned.items.extract_if(.., |item| faulty.contains(&Identity::from(item.object())));
    planned.left_alone.extend(left_out.filter(|item| item.is_recorded).map(|item| item.manifest.object));
    Deploy::watch(pass, planned).await
}
