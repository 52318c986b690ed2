//! Rolling an app back, which keeps its current replica counts.

use super::pinning::{copy_template, find_same, image_of, keeps_its_pods};
use super::{App, Process, counts, is_process, process_type, read_settings};
use crate::fault::Fault;
use crate::object::Object;

/// Prepares an earlier revision's objects to be applied again. Does nothing unless they are an app.
///
/// They get the replica counts of the `live` Deployments. An unpinned image is pinned, unless its pods are still the
/// live ones and the `latest` revision does not show that the tag has moved.
pub fn adjust_for_rollback(
    name: &str,
    objects: &mut [Object],
    latest: &[Object],
    live: &[Object],
) -> Result<(), Fault> {
    let Some(app) = App::of(name, objects, &[])? else { return Ok(()) };
    let later = read_settings(latest)?.filter(|later| later.image.split('@').next() == Some(&app.settings.image));
    let has_moved = later.is_some_and(|later| later.digest.is_some() && later.digest != app.settings.digest);
    let (recorded_counts, live_counts, pinned) = (counts::of(objects), counts::of(live), app.objects());
    for deployment in objects.iter_mut().filter(|object| is_process(object)) {
        let kind = process_type(deployment).unwrap_or_default();
        let restored = recorded_counts
            .get(kind)
            .map(|count| if counts::are_stopped(&live_counts) { count.stopped() } else { count.started() });
        let (min, max) = match app.settings.processes.get(kind) {
            Some(Process { autoscaling: Some(range), .. }) => (range.min, range.max),
            Some(Process { disk: Some(_), .. }) => (0, 1),
            _ => (0, u32::MAX),
        };
        live_counts.get(kind).copied().or(restored).iter().for_each(|count| count.within(min, max).write(deployment));
        let is_unpinned = !image_of(deployment).contains('@');
        if is_unpinned && (has_moved || !keeps_its_pods(deployment, deployment, live)) {
            find_same(&pinned, deployment).into_iter().for_each(|pinned| copy_template(pinned, deployment));
        }
    }
    for cron_job in objects.iter_mut().filter(|object| object.kind() == "CronJob") {
        cron_job.set(&["spec", "suspend"], counts::are_stopped(&live_counts));
    }
    Ok(())
}

/// Whether both are revisions of an app with the same settings and config.
pub fn differs_only_in_counts(one: &[Object], other: &[Object]) -> bool {
    let apps = [one, other].map(|objects| App::of("", objects, &[]).ok().flatten());
    matches!(apps, [Some(one), Some(other)] if one.settings == other.settings && one.config == other.config)
}
