//! Service fields that the API server allocates, and carries over when a write omits them.

use super::applied;
use super::fields::FieldPath;
use super::ownership::{entries, is_from_manifest, union_of};
use crate::fault::Fault;
use crate::field::Field;
use crate::input::Manifest;
use crate::object::Object;

/// A fault if the manifest wants a cluster IP for a headless Service. The API server would accept it and change
/// nothing.
pub fn stays_headless(manifest: &Manifest, live: &Object) -> Option<Fault> {
    let spec = manifest.object.at("spec");
    let wants_cluster_ip = spec.key("type").text() != "ExternalName"
        && spec.key("clusterIP").nonempty().is_none()
        && spec.key("clusterIPs").items().next().is_none();
    let is_set_by_another = || {
        let theirs = union_of(entries(live).filter(|entry| !is_from_manifest(live, *entry)));
        FieldPath::of_keys(&["spec", "clusterIP"]).is_in(&theirs)
    };
    let is_headless = live.is_service() && live.at("spec.clusterIP").text() == "None";
    (is_headless && wants_cluster_ip && !is_set_by_another()).then(|| {
        manifest
            .fault("spec.clusterIP", "the Service is headless, and cannot be given a cluster IP in place")
            .with_hint("keep clusterIP: None, or pass --replace to delete and recreate the object")
    })
}

/// Sets the default `ipFamilyPolicy` explicitly when the manifest drops another, since the server would keep the old
/// one.
pub fn reset_ip_families(desired: &mut Object, live: &Object) {
    let was_dropped = live.is_service()
        && live.at("spec.ipFamilyPolicy").nonempty().is_some_and(|policy| policy != "SingleStack")
        && !desired.at("spec.ipFamilyPolicy").exists()
        && desired.at("spec.type").text() != "ExternalName"
        && Field(&applied::fields(live)).at("spec.ipFamilyPolicy").exists();
    if was_dropped {
        let is_manual = desired.at("spec.clusterIP").text() == "None" && !desired.at("spec.selector").exists();
        desired.set(&["spec", "ipFamilyPolicy"], if is_manual { "RequireDualStack" } else { "SingleStack" });
    }
}

/// A node port or cluster IP that the Service `desired` requests and the Service `other` already holds.
pub fn held_by(desired: &Object, other: &Object) -> Option<String> {
    let allocations = |service: &Object| {
        let spec = service.at("spec");
        let ports = spec.key("ports").items().map(|port| port.key("nodePort")).chain([spec.key("healthCheckNodePort")]);
        let ports = ports.filter_map(Field::int).filter(|port| *port > 0).map(|port| format!("node port {port}"));
        let addresses = spec.key("clusterIPs").items().chain([spec.key("clusterIP")]).filter_map(Field::nonempty);
        ports.chain(addresses.filter(|ip| *ip != "None").map(|ip| format!("address {ip}"))).collect::<Vec<_>>()
    };
    if !desired.is_service() || !other.is_service() || desired.reference() == other.reference() {
        return None;
    }
    let held = allocations(other);
    allocations(desired).into_iter().find(|wanted| held.contains(wanted))
}
