//! CronJobs. Applying one runs nothing, and its earlier Jobs prove nothing about it.

use crate::judge::assessment::Assessment;
use crate::judge::{Case, answer};
use crate::status::State;

pub(super) fn rule(case: &mut Case<'_>) -> Assessment {
    let cron_job = case.object;
    if cron_job.at("spec.suspend").is_true() {
        case.note("it is suspended, so no Job is scheduled");
        return State::Suspended.with("");
    }
    let is_running = cron_job.at("status.active").items().next().is_some();
    let scheduled = cron_job.at("status.lastScheduleTime").time();
    if let Some(warning) = answer::warning(case) {
        case.note(format!("its controller reports trouble: {}", warning.message()));
    } else if !is_running && scheduled > cron_job.at("status.lastSuccessfulTime").time() && !case.has_new_spec() {
        case.note("its last scheduled run did not succeed");
    }
    State::Ready.with(format!("scheduled {}", cron_job.at("spec.schedule").text()))
}
