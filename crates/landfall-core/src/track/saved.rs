//! Judging saved objects, with no cluster.

use std::collections::HashSet;

use jiff::Timestamp;

use super::{Policy, Report, Target, Tracker};
use crate::object::Object;
use crate::resource::Resource;
use crate::secrets::SecretValues;

/// Reports on each of `objects` as of `now`. Events, and objects whose workload is among them, are only evidence.
pub fn judge_saved(objects: Vec<Object>, policy: &Policy, now: Timestamp) -> Vec<Report> {
    let workloads: HashSet<_> = objects
        .iter()
        .filter(|object| object.is_workload())
        .map(|object| (object.namespace(), object.kind(), object.name()))
        .collect();
    let is_evidence = |object: &Object| {
        let mut owners = object.at("metadata.ownerReferences").items();
        let is_owned = owners
            .any(|owner| workloads.contains(&(object.namespace(), owner.key("kind").text(), owner.key("name").text())));
        object.kind() == "Event" && !workloads.is_empty() || is_owned && object.is_workload()
    };
    let crds: Vec<&Object> = objects.iter().filter(|object| object.is_crd()).collect();
    let mut tracker = Tracker::for_saved(policy.clone(), now, &objects);
    for object in objects.iter().filter(|object| !is_evidence(object)) {
        let reference = object.reference();
        let defined = crds.iter().find_map(|crd| Resource::defined_by(crd, &reference));
        // Without its CRD, assume that a custom resource has a status to wait for.
        let resource = defined.unwrap_or_else(|| Resource::built_in(object.api_version(), object.kind(), "", true));
        tracker.follow(&Target { is_waited_for: true, ..Target::new(object.clone(), resource, policy) });
    }
    tracker.advance(now);
    let (mut reports, mut secret_values) = (tracker.final_reports(), SecretValues::default());
    secret_values.learn(objects.iter());
    reports.iter_mut().for_each(|report| super::mask_report(report, &secret_values));
    reports
}
