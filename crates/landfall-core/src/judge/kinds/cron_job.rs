//! CronJobs. Applying one runs nothing, and its earlier Jobs prove nothing about it. Only `status` shows them.

use crate::job::has_failed;
use crate::judge::assessment::Assessment;
use crate::judge::{Case, Finding, Judgement, Memory, Weight, answer};
use crate::status::State;

pub(super) fn rule(case: &mut Case<'_>) -> Assessment {
    let cron_job = case.object;
    if cron_job.at("spec.suspend").is_true() {
        case.note("it is suspended, so no Job is scheduled");
        return State::Suspended.with("");
    }
    let summary = format!("scheduled {}", cron_job.at("spec.schedule").text());
    if !case.context.awaits_verdict() && report_latest_job(case) {
        return State::Progressing.with(summary);
    }
    let is_running = cron_job.at("status.active").items().next().is_some();
    let scheduled = cron_job.at("status.lastScheduleTime").time();
    if let Some(warning) = answer::warning(case) {
        case.note(format!("its controller reports trouble: {}", warning.message()));
    } else if !is_running && scheduled > cron_job.at("status.lastSuccessfulTime").time() && !case.has_new_spec() {
        case.note("its last scheduled run did not succeed");
    }
    State::Ready.with(summary)
}

/// Returns whether the latest Job is stuck or has failed.
fn report_latest_job(case: &mut Case<'_>) -> bool {
    let jobs = case.cache.owned(case.object, "Job").into_iter().filter(|job| !job.is_terminating());
    let Some(job) = jobs.max_by_key(|job| (job.created(), job.name())) else { return false };
    let succeeded_at = case.object.at("status.lastSuccessfulTime").time();
    if has_failed(job) && succeeded_at > job.created() {
        return false;
    }
    let (memory, judgement) = (&mut Memory::default(), Judgement::default());
    let judgement = crate::judge::judge(Case { object: job, write: None, memory, judgement, ..*case });
    (case.judgement.wake, case.judgement.pods) = (judgement.wake, judgement.pods);
    for finding in judgement.findings {
        let headline = format!("its latest run, {}: {}", job.reference(), finding.headline);
        // The next run may work, so the CronJob itself has not failed.
        case.report(Finding { headline, weight: Weight::Evidence, ..finding });
    }
    !case.judgement.findings.is_empty()
}
