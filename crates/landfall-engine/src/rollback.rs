//! Rolling back, after a failure or on request: choosing the earlier manifests and applying them.

use std::collections::HashSet;
use std::sync::Arc;

use landfall_core::app::differs_only_in_counts;
use landfall_core::fault::Fault;
use landfall_core::input::Manifest;
use landfall_core::object::Object;
use landfall_core::plan::{DeleteReason, Guard, MANAGER};
use landfall_core::release::{Outcome, Record};
use landfall_core::resource::Resource;
use landfall_core::status::{CauseCode, rejection};
use landfall_runtime::api::Request;
use landfall_runtime::discovery::Discovery;
use landfall_runtime::event::Verdict;
use landfall_runtime::session::{Session, Stop};
use landfall_runtime::{delete, lock};
use tokio::time::Instant;

use crate::apply::{self, Effects, Execution, Pass, Strategy};
use crate::message::Message;
use crate::plan_review::PlanReview;
use crate::release::Release;
use crate::{ApplyOptions, app};

/// The manifests for a rollback that the user asks for.
pub(crate) async fn to_revision(
    session: &Session,
    release: &Release,
    wanted: Option<u32>,
) -> Result<(Vec<Manifest>, Strategy), Stop> {
    let mut record = chosen_revision(release, wanted).await?;
    if let Some(latest) = &release.latest {
        app::prepare_rollback(session, &mut record.manifests, latest, None).await?;
    }
    let strategy = Strategy { restores: Some(record.revision.number), helm: record.helm, ..Strategy::default() };
    Ok((record.manifests.into_iter().chain(record.hooks).map(Manifest::generated).collect(), strategy))
}

/// Returns `wanted`, or else the last good revision that differs from the current one, or else the last unjudged one
/// that does.
async fn chosen_revision(Release { history, latest }: &Release, wanted: Option<u32>) -> Result<Record, Stop> {
    let latest = latest.as_ref().ok_or_else(|| history.not_found())?;
    if let Some(number) = wanted {
        return history.read_to_restore(number).await;
    }
    let before = || history.heads().rev().filter(|head| head.number < latest.revision.number);
    let earlier = before().filter(|head| head.is_good).chain(before().filter(|head| head.is_unjudged));
    let earlier: Vec<u32> = earlier.map(|head| head.number).collect();
    let is_in_place = latest.revision.outcome == Some(Outcome::Succeeded);
    // After a rollback, the revision that it restored is the one that is running.
    let mut running: HashSet<u32> = latest.revision.restores.filter(|_| is_in_place).into_iter().collect();
    let mut same = None;
    for number in earlier {
        let record = history.read_to_restore(number).await?;
        let is_running = running.contains(&number)
            || record.revision.restores.is_some_and(|restored| running.contains(&restored))
            || is_in_place && record.helm.is_none() && differs_only_in_counts(&record.manifests, &latest.manifests);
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

/// Rolls a failed apply back, if there is anything to restore, and adds the rollback's verdict.
///
/// `app_before` holds an app's Deployments from before the failed edit.
pub(crate) async fn after_failure(
    pass: Pass<'_>,
    mut verdict: Verdict,
    effects: Effects,
    app_before: Option<&[Object]>,
) -> Verdict {
    let (session, good) = (pass.session, pass.last_good());
    if pass.strategy.is_restore() || pass.options.skips_rollback || !effects.can_roll_back {
        return verdict;
    }
    if verdict.causes.iter().any(|cause| cause.code == CauseCode::Superseded) {
        session.events.warn("nothing is rolled back, since that would undo the other change too".to_owned());
        return verdict;
    }
    for object in &effects.run_once {
        session.events.warn(format!("{object} is not restored, since that would run it again"));
    }
    if good.is_none() && effects.originals.len() == effects.run_once.len() {
        if pass.release.is_some() && !pass.options.deletes_on_failure {
            pass.warn("there is no good revision to go back to, so the objects are left for inspection".to_owned());
        }
        return verdict;
    }
    session.events.announce_rollback(good, verdict.causes.clone());
    session.set_timeout(pass.options.rollback_timeout.unwrap_or(pass.options.wait.timeout));
    let started = Instant::now();
    // Flags that allow destructive steps apply to the change, and not to its rollback.
    let options = ApplyOptions {
        review: PlanReview::default(),
        message: Message::None,
        deletes_on_failure: false,
        wait: pass.options.wait.clone().logs(false).until_running(false),
        ..pass.options.clone().delete_data(false).replace_running(false).rerun(false).create_namespace(false)
    };
    let own_namespaces = if good.is_some() { effects.namespaces } else { HashSet::new() };
    let overrides_autoscalers = pass.strategy.overrides_autoscalers;
    let strategy = Strategy {
        restores: good,
        is_auto_rollback: true,
        own_namespaces,
        overrides_autoscalers,
        ..Strategy::default()
    };
    let mut pass = Pass { options: &options, strategy, ..pass };
    let originals = if pass.release.is_some() { Vec::new() } else { effects.originals };
    let mut faults = Vec::new();
    let prepared = async {
        if good.is_some() {
            delete_unstarted_jobs(session, effects.jobs).await?;
        }
        prepare(&mut pass, originals, &effects.overwritten, app_before, &mut faults).await
    };
    let mut rollback_verdict = match session.with_timeout(prepared).await {
        Ok(execution) => execution.run(&mut pass).await.0,
        Err(stop) => session.verdict(Err(stop), Vec::new()),
    };
    if !faults.is_empty() {
        rollback_verdict.causes.extend(faults.iter().filter_map(rejection));
        rollback_verdict.outcome =
            if rollback_verdict.outcome == Outcome::Succeeded { Outcome::Failed } else { rollback_verdict.outcome };
    }
    (rollback_verdict.elapsed, rollback_verdict.restores) = (started.elapsed(), good);
    (verdict.rollback, verdict.rollback_verdict) = (Some(rollback_verdict.outcome), Some(Box::new(rollback_verdict)));
    verdict
}

/// These Jobs could otherwise start later, and run against the restored revision.
async fn delete_unstarted_jobs(session: &Arc<Session>, jobs: Vec<Object>) -> Result<(), Stop> {
    lock::check(session).await;
    let jobs = jobs.into_iter().map(|job| (job, Resource::jobs())).collect();
    let (deletions, _) = delete::check(session, Guard::new(DeleteReason::Prune), jobs).await?;
    for (deletion, result) in deletions.iter().zip(delete::each(session, &deletions).await) {
        let job = deletion.object().reference();
        session.events.note(match result {
            Ok(_) => format!("{job} had not started, and is deleted so that it never does"),
            Err(error) => format!("{job} may still start, and cannot be deleted: {error}"),
        });
    }
    Ok(())
}

/// An object that cannot be restored is skipped and added to `faults`, so that the others still are.
async fn prepare(
    pass: &mut Pass<'_>,
    originals: Vec<Object>,
    overwritten: &[(Object, Resource)],
    app_before: Option<&[Object]>,
    faults: &mut Vec<Fault>,
) -> Result<Execution, Stop> {
    let mut manifests = match pass.release.as_ref().zip(pass.strategy.restores) {
        Some((release, good)) => {
            let Record { manifests, hooks, helm, .. } = release.history.read_to_restore(good).await?;
            pass.strategy.helm = helm;
            [manifests, hooks].concat()
        }
        None => originals,
    };
    if let Some(latest) = pass.latest().filter(|_| app_before.is_some()) {
        app::prepare_rollback(pass.session, &mut manifests, latest, app_before).await?;
    }
    lock::check(pass.session).await;
    // A separate field manager keeps the next apply from removing these values.
    let manager = format!("{MANAGER}-restored-{}", pass.session.id);
    for (values, resource) in overwritten {
        if let Err(error) = pass.session.client.call(Request::apply(resource, values, true).managed_by(&manager)).await
        {
            pass.warn(format!(
                "{}: other managers' values cannot be restored (status {})",
                values.reference(),
                error.code().unwrap_or_default()
            ));
        }
    }
    let manifests = manifests.into_iter().map(Manifest::generated).collect();
    let mut planned = apply::plan(pass, Discovery::new(pass.session), manifests, faults).await?;
    planned.leave_out(faults);
    Execution::watch(pass, planned).await
}
