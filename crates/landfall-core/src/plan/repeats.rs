//! Duplicate environment variables in a container. The API allows them, but server-side apply does not.

use crate::field::Field;
use crate::object::Object;

/// Keeps only the last duplicate, which is the effective one, unless another variable refers to the name. Returns the
/// names dropped.
pub fn drop_repeated_variables(object: &mut Object) -> Vec<String> {
    let mut dropped = Vec::new();
    if !object.is_workload() && object.group_kind() != ("batch", "CronJob") {
        return dropped;
    }
    for list in ["containers", "initContainers"] {
        let containers = object.items_mut(&format!("/{}/{list}", object.pod_spec_path().join("/")));
        for variables in containers.filter_map(|container| container.get_mut("env")?.as_array_mut()) {
            let all = variables.clone();
            let mut later = all.iter().map(Field);
            variables.retain(|variable| {
                let name = Field(variable).key("name").text();
                later.next();
                let is_referred_to =
                    || all.iter().any(|other| Field(other).key("value").text().contains(&format!("$({name})")));
                let is_overridden = later.clone().any(|other| other.key("name").text() == name) && !is_referred_to();
                dropped.extend(is_overridden.then(|| name.to_owned()));
                !is_overridden
            });
        }
    }
    dropped
}
