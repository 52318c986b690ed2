//! What a Service needs to know about a workload's pods.

use std::collections::BTreeMap;

use crate::field::Field;
use crate::object::{Object, ObjectRef};
use crate::plan::runs_once;
use crate::selector::is_added_by_controller;

pub(super) type LabelMap = BTreeMap<String, String>;

pub(super) fn label_map(map: Field<'_>) -> LabelMap {
    map.entries().map(|(key, value)| (key.to_owned(), value.text().to_owned())).collect()
}

/// `app=web,tier=front`
pub(super) fn written<'a>(labels: impl IntoIterator<Item = (&'a String, &'a String)>) -> String {
    labels.into_iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
}

pub(super) struct Workload {
    pub(super) reference: ObjectRef,
    /// `None` if it is pruned.
    pub(super) after: Option<Template>,
    pub(super) before: Option<Template>,
    pub(super) is_changed: bool,
}

pub(super) struct Template {
    pub(super) labels: LabelMap,
    /// The name, number and protocol of each port that is declared or probed.
    pub(super) ports: Vec<(String, i64, String)>,
    /// Whether it keeps at least one pod running.
    pub(super) wants_pods: bool,
    pub(super) has_service_account: bool,
}

impl Workload {
    pub(super) fn new(after: Option<&Object>, before: Option<&Object>, is_changed: bool) -> Option<Self> {
        let object = after.or(before).filter(|object| object.pod_spec().key("containers").exists())?;
        let (mut template, before) = (after.map(Template::of), before.map(Template::of));
        // A manifest without a count leaves the live one.
        if let Some((template, before)) = template.as_mut().zip(before.as_ref()) {
            template.wants_pods &= object.at("spec.replicas").exists() || before.wants_pods;
        }
        Some(Self { reference: object.reference(), after: template, before, is_changed })
    }
}

impl Template {
    pub(super) fn of(object: &Object) -> Self {
        let (spec, mut ports) = (object.pod_spec(), Vec::new());
        for container in spec.key("containers").items().chain(spec.key("initContainers").items()) {
            for port in container.key("ports").items() {
                let number = port.key("containerPort").int().unwrap_or_default();
                ports.push((port.key("name").text().to_owned(), number, protocol_of(port).to_owned()));
            }
            let probes = ["readinessProbe", "livenessProbe", "startupProbe"].map(|probe| container.key(probe));
            let probed = probes.into_iter().flat_map(Field::entries).filter_map(|(_, how)| how.key("port").int());
            ports.extend(probed.map(|number| (String::new(), number, "TCP".to_owned())));
        }
        Self {
            labels: label_map(object.pod_metadata().key("labels")),
            ports,
            wants_pods: object.at("spec.replicas").int() != Some(0) && !runs_once(object) && object.kind() != "CronJob",
            has_service_account: spec.key("serviceAccountName").nonempty().is_some_and(|name| name != "default"),
        }
    }

    /// A label that a controller adds to each pod is assumed to match.
    pub(super) fn is_selected_by(&self, selector: &LabelMap) -> bool {
        !selector.is_empty() && self.mismatches(selector).next().is_none()
    }

    pub(super) fn mismatches<'a>(&'a self, selector: &'a LabelMap) -> impl Iterator<Item = (&'a String, &'a String)> {
        selector.iter().filter(|(key, value)| self.labels.get(*key) != Some(*value) && !is_added_by_controller(key))
    }

    /// Whether it declares or probes the target of a Service's port.
    pub(super) fn serves(&self, port: Field<'_>) -> bool {
        let target = target_of(port);
        self.ports.iter().any(|(name, number, protocol)| {
            protocol == protocol_of(port) && (target.int() == Some(*number) || target.nonempty() == Some(name))
        })
    }
}

pub(super) fn protocol_of(port: Field<'_>) -> &str {
    port.key("protocol").nonempty().unwrap_or("TCP")
}

/// A name or a number.
pub(super) fn target_of(port: Field<'_>) -> Field<'_> {
    let target = port.key("targetPort");
    if target.nonempty().is_some() || target.count() > 0 { target } else { port.key("port") }
}
