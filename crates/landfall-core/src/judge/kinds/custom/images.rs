//! Pods that run an image which their custom resource no longer asks for, whatever its status says.

use serde_json::Value;

use super::freshness;
use crate::field::Field;
use crate::judge::{Case, Finding, pod};
use crate::object::Object;
use crate::rules::Rule;
use crate::status::CauseCode;
use crate::wording::counted;

/// A field whose name holds one of these may be an image, or an image's tag.
const IMAGE_FIELDS: [&str; 3] = ["image", "tag", "version"];

/// A finding if the operator has yet to replace some of `pods`.
pub(super) fn outdated(case: &mut Case<'_>, rule: Option<&Rule>, pods: &[&Object]) -> Option<Finding> {
    let wanted = rule.map(|rule| rule.images_of(case.object)).unwrap_or_default();
    let mut replaced = Vec::new();
    if let Some(write) = case.write.filter(|_| freshness::may_be_stale(case, rule))
        && let Some(before) = &write.before
    {
        find_replaced("", before.at("spec"), write.after.at("spec"), &mut replaced);
        let spec = write.after.at("spec").0.to_string();
        replaced.retain(|(old, _)| !spec.contains(&Value::from(*old).to_string()));
    }
    let outdated_image = |pod: &Object| {
        let containers = pod.at("spec.containers").items();
        let has = |name: &str| containers.clone().any(|container| is_named(container.key("image").text(), name));
        containers.clone().find_map(|container| {
            let (name, image) = (container.key("name").text(), container.key("image").text());
            let is_outdated = wanted.iter().any(|(container, wanted)| *container == name && !is_named(image, wanted))
                || replaced.iter().any(|(old, new)| is_named(image, old) && !has(new));
            is_outdated.then(|| image.to_owned())
        })
    };
    // Only a ReplicaSet creates a pod's replacement before the pod is gone.
    let is_replaced = |pod: &Object| {
        pod.is_terminating() && pod.controller().is_some_and(|owner| owner.key("kind").text() == "ReplicaSet")
    };
    let present = pods.iter().filter(|pod| !pod::has_ended(pod) && !is_replaced(pod));
    let images: Vec<String> = present.filter_map(|pod| outdated_image(pod)).collect();
    let headline = format!("the earlier image {:?} is still in {}", images.first()?, counted(images.len(), "pod"));
    if rule.is_some_and(|rule| rule.updates_on_delete(case.object)) {
        case.note(format!("{headline}: its operator replaces only pods that are deleted"));
        return None;
    }
    let hint = "check its operator's log; if the operator does not replace pods by itself, delete them";
    Some(Finding::new(CauseCode::NotReady, headline).hint(hint))
}

/// Collects the old and the new value of each image field that differs.
fn find_replaced<'a>(key: &str, before: Field<'a>, after: Field<'a>, found: &mut Vec<(&'a str, &'a str)>) {
    let is_an_image = || IMAGE_FIELDS.iter().any(|word| key.to_lowercase().contains(word));
    found.extend(before.nonempty().zip(after.nonempty()).filter(|(old, new)| old != new && is_an_image()));
    before.entries().for_each(|(key, old)| find_replaced(key, old, after.key(key), found));
    before.items().zip(after.items()).for_each(|(old, new)| find_replaced(key, old, new, found));
}

/// Whether `name` is the image or its tag. An admission webhook may have added a registry or a digest.
fn is_named(image: &str, name: &str) -> bool {
    let without_digest = image.split('@').next().unwrap_or_default();
    [image, without_digest]
        .iter()
        .any(|image| image.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with([':', '/'])))
}
