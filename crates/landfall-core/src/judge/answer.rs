//! Whether a controller has acted on the last change of an object whose status has no `observedGeneration`.
//!
//! A controller that cannot apply a change often leaves the old status as it is, and only sends a Warning event.

use std::time::Duration;

use jiff::Timestamp;

use super::event::Event;
use super::{Case, Write, is_newer};
use crate::duration;
use crate::object::Object;

/// Controllers retry at least every 1000 s, so a repeated warning that has stopped for this long is resolved.
const MAX_BACKOFF: Duration = Duration::from_secs(20 * 60);

/// Fragments of warning reasons that block no change: they are advice, or about a Service's endpoints.
const HARMLESS: [&str; 4] = ["deprecat", "withwarning", "toupdateendpoint", "topologyaware"];

/// The object's latest warning, unless the same component has sent a Normal event since.
pub(super) fn open_warning<'a>(case: &Case<'a>) -> Option<Event<'a>> {
    let events = case.cache.events(case.object);
    let is_open = |(position, warning): &(usize, &Event<'_>)| {
        let is_better = |later: &Event<'_>| {
            !later.is_warning() && !later.is_ensuring_load_balancer() && later.has_same_source(**warning)
        };
        let reason = warning.reason().to_lowercase();
        warning.is_warning()
            && !HARMLESS.iter().any(|part| reason.contains(part))
            && !events[*position..].iter().any(is_better)
    };
    events.iter().enumerate().rfind(is_open).map(|(_, warning)| *warning)
}

/// The open warning, if it came after the last change and may still be true.
pub(super) fn warning<'a>(case: &mut Case<'a>) -> Option<Event<'a>> {
    let warning = open_warning(case).filter(|warning| is_after_the_change(case, *warning))?;
    let repeated_at = warning.time().filter(|_| case.context.is_live && warning.count() > 1);
    (!repeated_at.is_some_and(|time| case.has_elapsed(time, MAX_BACKOFF))).then_some(warning)
}

/// Whether the event came after the object, or its status, was last written. Times are whole seconds.
pub(super) fn is_after_the_change(case: &Case<'_>, event: Event<'_>) -> bool {
    // A write that changes only labels resolves no warning.
    let earlier = case.write.filter(|_| !is_changed_here(case) && case.is_status_unchanged());
    let object = earlier.and_then(|write| write.before.as_ref()).unwrap_or(case.object);
    let own = is_changed_here(case).then_some(case.since);
    let written = last_written(object, false).or(own).or(object.created()).max(last_written(object, true));
    match event.time().map(duration::whole_second).cmp(&written.map(duration::whole_second)) {
        std::cmp::Ordering::Equal => !is_newer(object, event.0.resource_version()),
        order => order.is_gt(),
    }
}

pub(super) fn is_after_the_spec(case: &Case<'_>, event: Event<'_>) -> bool {
    event.time() >= last_written(case.object, false)
}

/// When the object was changed, if its status has not been updated since.
pub(super) fn unanswered_since(case: &Case<'_>) -> Option<Timestamp> {
    let object = case.object;
    match case.write {
        Some(_) => (is_changed_here(case) && case.is_status_unchanged()).then_some(case.since),
        // `landfall wait` may follow a change that another tool has just applied.
        None if case.context.awaits_verdict() => last_written(object, false)
            .filter(|time| Some(*time) > last_written(object, true))
            .map(|time| duration::after(time, Duration::from_secs(1))),
        None => None,
    }
}

/// The last write of the status or, without `is_status`, of anything else.
pub(super) fn last_written(object: &Object, is_status: bool) -> Option<Timestamp> {
    let entries = object.at("metadata.managedFields").items();
    let entries = entries.filter(|entry| (entry.key("subresource").text() == "status") == is_status);
    entries.filter_map(|entry| entry.key("time").time()).max()
}

/// Whether the operation changed what a controller acts on. Annotations do not count towards the generation.
fn is_changed_here(case: &Case<'_>) -> bool {
    let Some(Write { before: Some(before), after }) = case.write else { return false };
    let settings = |object: &Object| {
        let annotations = object.at("metadata.annotations").entries();
        let annotations =
            annotations.filter(|(key, _)| !key.starts_with("landfall.dev/") && *key != crate::secrets::LAST_APPLIED);
        annotations.map(|(key, value)| (key.to_owned(), value.0.clone())).collect::<std::collections::BTreeMap<_, _>>()
    };
    before.at("spec") != after.at("spec") || settings(before) != settings(after)
}
