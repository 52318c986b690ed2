//! Defaults that the API server derives from other fields. No manager owns them, so an apply never removes them, and
//! they go stale when the fields that they came from change.

use serde_json::{Value, json};

use super::fields::FieldPath;
use super::restart::is_restartable;
use crate::object::Object;

/// The defaulted fields of `live` that `desired` would default differently. `ours` and `theirs` are the `managedFields`
/// sets of Landfall and of all other managers.
pub(super) fn stale(desired: &Object, live: &Object, ours: &Value, theirs: &Value) -> Vec<FieldPath> {
    let mut found = policy_types(desired, live);
    if is_restartable(desired) || desired.group_kind() == ("batch", "CronJob") {
        found.extend(pull_policies(desired, live, ours));
    }
    found.retain(|path| !path.is_in(ours) && !path.is_in(theirs));
    // These depend on a value in the manifest, so they are stale even if a hand edit set them.
    found.extend(rolling_update(desired, live));
    if desired.is_workload() || desired.group_kind() == ("batch", "CronJob") {
        found.extend(service_account(desired, live, ours));
    }
    found
}

/// Other strategies forbid or ignore the settings of a rolling update.
fn rolling_update(desired: &Object, live: &Object) -> Vec<FieldPath> {
    let is_stale = |key: &&str| {
        let [wanted, stored] = [desired, live].map(|object| object.at("spec").key(key));
        desired.group() == "apps"
            && matches!(wanted.key("type").text(), "Recreate" | "OnDelete")
            && stored.key("type") != wanted.key("type")
            && stored.key("rollingUpdate").exists()
            && !wanted.key("rollingUpdate").exists()
    };
    let stale = ["strategy", "updateStrategy"].into_iter().filter(is_stale);
    stale.map(|key| FieldPath::of_keys(&["spec", key, "rollingUpdate"])).collect()
}

/// `policyTypes` defaults to including `Egress` if there are egress rules. A stale value ignores new rules, or blocks
/// all egress.
fn policy_types(desired: &Object, live: &Object) -> Vec<FieldPath> {
    let has_rules = desired.at("spec.egress").items().next().is_some();
    let has_type = live.at("spec.policyTypes").items().any(|kind| kind.text() == "Egress");
    let is_stale = desired.group_kind() == ("networking.k8s.io", "NetworkPolicy")
        && !desired.at("spec.policyTypes").exists()
        && has_rules != has_type;
    Vec::from_iter(is_stale.then(|| FieldPath::of_keys(&["spec", "policyTypes"])))
}

/// `imagePullPolicy` defaults to `Always` for the tag `latest`, and otherwise to `IfNotPresent`.
fn pull_policies(desired: &Object, live: &Object, ours: &Value) -> Vec<FieldPath> {
    let mut found = Vec::new();
    for list in ["containers", "initContainers"] {
        for wanted in desired.pod_spec().key(list).items().filter(|wanted| !wanted.key("imagePullPolicy").exists()) {
            let (name, image) = (wanted.key("name").text(), wanted.key("image").text());
            let entry = pod_spec_path(desired).key(list).step(&format!("k:{}", json!({"name": name})));
            let is_edited = entry.is_in(ours) && !entry.key("image").is_in(ours);
            let is_stale = live.pod_spec().key(list).find("name", name).is_some_and(|stored| {
                (is_edited || stored.key("image").text() != image)
                    && stored.key("imagePullPolicy").text() != pull_policy(image)
            });
            found.extend((is_stale && !image.is_empty()).then(|| entry.key("imagePullPolicy")));
        }
    }
    found
}

fn pull_policy(image: &str) -> &'static str {
    let name = image.split('@').next().unwrap_or_default();
    let tag = name.rsplit('/').next().and_then(|last| last.split_once(':')).map(|(_, tag)| tag);
    if tag.map_or(name == image, |tag| tag == "latest") { "Always" } else { "IfNotPresent" }
}

/// `serviceAccount` is a deprecated alias of `serviceAccountName`, and the server defaults each from the other.
fn service_account(desired: &Object, live: &Object, ours: &Value) -> Vec<FieldPath> {
    const NAMES: [&str; 2] = ["serviceAccountName", "serviceAccount"];
    let (spec, path) = (desired.pod_spec(), pod_spec_path(desired));
    let unset = if desired.kind() == "Pod" { "default" } else { "" };
    let wanted = NAMES.iter().find_map(|name| spec.key(name).nonempty()).unwrap_or(unset);
    let is_from_manifest = NAMES.iter().any(|name| spec.key(name).exists() || path.key(name).is_in(ours));
    let is_stale =
        is_from_manifest && spec.key(NAMES[0]).nonempty().is_none() && live.pod_spec().key(NAMES[0]).text() != wanted;
    NAMES.iter().filter(|name| is_stale && !spec.key(name).exists()).map(|name| path.key(name)).collect()
}

fn pod_spec_path(workload: &Object) -> FieldPath {
    FieldPath::of_keys(workload.pod_spec_path())
}
