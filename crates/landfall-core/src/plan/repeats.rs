//! Duplicate environment variables in a container. The API allows them, but server-side apply does not.

use serde_json::Value;

use crate::field::Field;
use crate::object::Object;

/// Keeps only the last duplicate, which is the effective one, unless another variable refers to the name. Returns the
/// names dropped.
pub fn drop_repeated_variables(object: &mut Object) -> Vec<String> {
    let specs = ["/spec", "/spec/template/spec", "/spec/jobTemplate/spec/template/spec"];
    let has_pods = object.is_workload() || object.group_kind() == ("batch", "CronJob");
    let mut dropped = Vec::new();
    for pointer in specs
        .iter()
        .filter(|_| has_pods)
        .flat_map(|spec| ["containers", "initContainers"].map(|list| format!("{spec}/{list}")))
    {
        let containers = object.json_mut().pointer_mut(&pointer).and_then(Value::as_array_mut).into_iter().flatten();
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
