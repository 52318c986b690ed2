//! References by name: to a Service and its port, an autoscaler's target, or what a CronJob's pods need.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Value, json};

use super::workload::target_of;
use super::{Examiner, Phase, Query};
use crate::fault::Fault;
use crate::field::Field;
use crate::input::Manifest;
use crate::judge::Finding;
use crate::object::{Identity, Object, ObjectRef};
use crate::plan::needs;
use crate::resource::Resource;
use crate::status::CauseCode;
use crate::wording::{closest, listed};

#[derive(PartialEq)]
pub(super) struct Reference {
    pub(super) target: ObjectRef,
    pub(super) part: Part,
    /// How a message begins: "it routes to".
    verb: &'static str,
}

#[derive(PartialEq)]
pub(super) enum Part {
    Whole,
    Key(String),
    /// A name or a number. ingress-nginx also accepts the Service's `targetPort`.
    Port {
        wanted: Value,
        may_be_target: bool,
    },
}

/// A fault for each of the `dropped` objects without which the manifest's object cannot work.
pub fn dropped_references(manifest: &Manifest, dropped: &HashSet<Identity>) -> Vec<Fault> {
    let targets = references_of(&manifest.object).into_iter().map(|reference| reference.target);
    let fault = |target: ObjectRef| {
        let namespace = target.namespace.as_deref().unwrap_or_default();
        let hint = format!(
            "put it back, or remove the reference; to keep it outside the release: \
             kubectl annotate -n {namespace} {target} landfall.dev/keep=true"
        );
        let fault = manifest.fault("", format!("it names {target}, which the input drops from the release"));
        Fault { is_broken_reference: true, ..fault.with_hint(hint) }
    };
    BTreeSet::from_iter(targets.filter(|target| dropped.contains(&Identity::from(target))))
        .into_iter()
        .map(fault)
        .collect()
}

/// What is needed of an object that others refer to. Of config, that is only the keys.
pub fn without_content(object: &Object) -> Object {
    let mut stub = Object::named(&object.reference());
    match object.group_kind() {
        ("", "ConfigMap" | "Secret") => {
            let keys = ["data", "binaryData", "stringData"].into_iter().flat_map(|map| object.at(map).entries());
            stub.set(&["data"], keys.map(|(key, _)| (key, "")).collect::<Value>());
        }
        _ => {
            stub.set(&["spec"], object.at("spec").0.clone());
            stub.set(&["metadata", "annotations"], object.at("metadata.annotations").0.clone());
        }
    }
    stub
}

pub(super) fn references_of(object: &Object) -> Vec<Reference> {
    let mut references = Vec::new();
    let found = match object.group_kind() {
        ("networking.k8s.io", "Ingress") => ingress_backends(object),
        ("gateway.networking.k8s.io", kind) if kind.ends_with("Route") => route_backends(object),
        ("autoscaling", "HorizontalPodAutoscaler") | ("keda.sh", "ScaledObject") => {
            scaled(object, "spec.scaleTargetRef")
        }
        ("autoscaling.k8s.io", "VerticalPodAutoscaler") => scaled(object, "spec.targetRef"),
        ("batch", "CronJob") if !object.at("spec.suspend").is_true() => needed_by_pods(object),
        _ if object.is_workload() => needed_by_pods(object),
        _ => Vec::new(),
    };
    for reference in found.into_iter().filter(|reference| !reference.target.name.is_empty()) {
        if !references.contains(&reference) {
            references.push(reference);
        }
    }
    references
}

fn backend(namespace: Option<&str>, name: Field<'_>, port: Field<'_>, may_be_target: bool) -> Reference {
    let part = if port.exists() { Part::Port { wanted: port.0.clone(), may_be_target } } else { Part::Whole };
    Reference { target: Resource::services().reference(namespace, name.text()), part, verb: "it routes to" }
}

fn ingress_backends(ingress: &Object) -> Vec<Reference> {
    let class = ingress.at("spec.ingressClassName").nonempty().or(ingress.annotation("kubernetes.io/ingress.class"));
    let paths = ingress.at("spec.rules").items().flat_map(|rule| rule.at("http.paths").items());
    let services = paths.map(|path| path.at("backend.service")).chain([ingress.at("spec.defaultBackend.service")]);
    let reference = |service: Field<'_>| {
        let port = service.at("port.number").present().unwrap_or(service.at("port.name"));
        backend(ingress.namespace(), service.key("name"), port, class.is_some_and(|class| class.contains("nginx")))
    };
    // For AWS's controller, such a backend names one of its own actions.
    services.filter(|service| service.at("port.name").text() != "use-annotation").map(reference).collect()
}

fn route_backends(route: &Object) -> Vec<Reference> {
    let is_a_used_service = |it: &Field<'_>| {
        matches!((it.key("group").text(), it.key("kind").text()), ("" | "core", "" | "Service"))
            && it.key("weight").int() != Some(0)
    };
    let reference = |it: Field<'_>| {
        backend(it.key("namespace").nonempty().or(route.namespace()), it.key("name"), it.key("port"), false)
    };
    let backends = route.at("spec.rules").items().flat_map(|rule| rule.key("backendRefs").items());
    let is_a_gateway = |it: &Field<'_>| {
        matches!(it.key("kind").text(), "" | "Gateway")
            && it.key("group").nonempty().is_none_or(|group| group == route.group())
    };
    let gateway = |it: Field<'_>| {
        let namespace = it.key("namespace").nonempty().or(route.namespace());
        let target = ObjectRef::new("gateway.networking.k8s.io/v1", "Gateway", namespace, it.key("name").text());
        Reference { target, part: Part::Whole, verb: "it attaches to" }
    };
    let gateways = route.at("spec.parentRefs").items().filter(is_a_gateway).map(gateway);
    backends.filter(is_a_used_service).map(reference).chain(gateways).collect()
}

fn scaled(autoscaler: &Object, path: &str) -> Vec<Reference> {
    let text = |key, default| autoscaler.at(path).key(key).nonempty().unwrap_or(default);
    let (version, kind) = (text("apiVersion", "apps/v1"), text("kind", "Deployment"));
    let target = ObjectRef::new(version, kind, autoscaler.namespace(), text("name", ""));
    vec![Reference { target, part: Part::Whole, verb: "it scales" }]
}

/// A missing pull secret does not keep a pod from starting, and the ServiceAccount `default` always appears.
fn needed_by_pods(workload: &Object) -> Vec<Reference> {
    let mut references = Vec::new();
    let mut add = |target: &ObjectRef, part| {
        references.push(Reference { target: target.clone(), part, verb: "its next run needs" });
    };
    for need in needs(workload).into_iter().filter(|need| !need.is_optional) {
        if need.is_config || need.object.kind == "ServiceAccount" && need.object.name != "default" {
            add(&need.object, Part::Whole);
            need.keys.into_iter().for_each(|key| add(&need.object, Part::Key(key)));
        }
    }
    for volume in workload.pod_spec().key("volumes").items() {
        add(
            &Resource::pvcs().reference(workload.namespace(), volume.at("persistentVolumeClaim.claimName").text()),
            Part::Whole,
        );
    }
    references
}

impl Part {
    /// If the object lacks this part: what it is called, and what the object has instead.
    fn missing_in(&self, object: &Object) -> Option<(String, String)> {
        match self {
            Self::Whole => None,
            Self::Key(key) => {
                let keys = || object.at("data").entries().map(|(key, _)| key);
                let nearest = || closest(key, keys()).map_or_else(|| listed(keys()), str::to_owned);
                keys().all(|other| other != key).then(|| (format!("the key {key:?}"), nearest()))
            }
            Self::Port { .. } if object.at("spec.type").text() == "ExternalName" => None,
            Self::Port { wanted, may_be_target } => {
                let ports = object.at("spec.ports").items();
                let is_it = |port: Field<'_>| {
                    [port.key("port").0, port.key("name").0].contains(&wanted)
                        || *may_be_target && target_of(port).0 == wanted
                };
                let describe = |port: Field<'_>| match port.key("name").nonempty() {
                    Some(name) => format!("{name}:{}", port.key("port").0),
                    None => port.key("port").0.to_string(),
                };
                (!ports.clone().any(is_it)).then(|| (format!("port {wanted}"), listed(ports.map(describe))))
            }
        }
    }
}

impl Examiner<'_> {
    pub(super) fn named_references(&mut self) {
        let scope = self.scope;
        let mut last_missing = None;
        for (object, reference) in &scope.references {
            let Reference { target, verb, .. } = reference;
            let headline = match self.resolve(reference) {
                None => continue,
                Some(None) if last_missing.replace((object, target)) == Some((object, target)) => continue,
                Some(None) => format!("{verb} {target}, which does not exist{}", self.nearest(target)),
                Some(Some((part, others))) if others.is_empty() => format!("{verb} {part} of {target}, which has none"),
                Some(Some((part, others))) => format!("{verb} {part} of {target}, which has {others}"),
            };
            let finding = Finding::new(CauseCode::BrokenReference, headline)
                .hint("correct the reference, or create what it names");
            self.report(object, finding.topic(target.to_string()));
        }
        self.outside_ingresses();
    }

    /// `None` if it resolves or that cannot be told; `Some(None)` if the whole object is missing.
    fn resolve(&mut self, Reference { target, part, .. }: &Reference) -> Option<Option<(String, String)>> {
        if let Some(own) = self.scope.targets.get(&Identity::from(target)) {
            let missing = part.missing_in(own)?;
            // A controller may add keys to a Secret of the input.
            let is_placeholder = own.at("data").entries().next().is_none();
            if !matches!(part, Part::Key(_)) || self.phase == Phase::Planned {
                return Some(Some(missing)).filter(|_| own.is_service() || !is_placeholder);
            }
        }
        match self.objects(Query::Object(target.clone()))?.first() {
            Some(live) => part.missing_in(live).map(Some),
            None => Some(None),
        }
    }

    fn nearest(&mut self, missing: &ObjectRef) -> String {
        let live = self.objects(Query::All(ObjectRef { name: String::new(), ..missing.clone() })).unwrap_or_default();
        let own = self.scope.members.iter().filter(|it| it.kind == missing.kind && it.namespace == missing.namespace);
        let names: BTreeSet<&str> =
            own.clone().map(|member| member.name.as_str()).chain(live.iter().map(Object::name)).collect();
        let is_config = matches!(missing.kind.as_str(), "ConfigMap" | "Secret" | "ServiceAccount");
        let only = names.first().copied().filter(|_| names.len() == 1 && !is_config && own.clone().next().is_some());
        let nearest = closest(&missing.name, names.iter().copied()).or(only);
        nearest.map(|name| format!("; the nearest is {}/{name}", missing.kind.to_lowercase())).unwrap_or_default()
    }

    /// Ingresses outside the input, which lose a port of one of its Services.
    fn outside_ingresses(&mut self) {
        let scope = self.scope;
        for service in &scope.services {
            let Some(before) = &service.before else { continue };
            let ports = |service: &Object| {
                Vec::from_iter(service.at("spec.ports").items().map(|it| json!([it.key("name").0, it.key("port").0])))
            };
            if ports(before).iter().all(|port| ports(&service.object).contains(port)) {
                continue;
            }
            let (name, kind) = (before.reference(), Resource::ingresses());
            for ingress in self.all(&kind, before.namespace()).unwrap_or_default() {
                let identity = Identity::from(ingress);
                if scope.members.contains(&identity) || scope.pruned.contains(&identity) {
                    continue;
                }
                let mut used = references_of(ingress).into_iter().filter(|it| it.target == name).map(|it| it.part);
                let lost = used
                    .find_map(|part| part.missing_in(&service.object).filter(|_| part.missing_in(before).is_none()));
                if let Some((port, others)) = lost {
                    let headline = format!("{} routes to its {port}, and it now has {others}", ingress.reference());
                    let hint = "keep the port until that Ingress has been changed";
                    self.report(&name, Finding::new(CauseCode::BrokenReference, headline).hint(hint));
                }
            }
        }
    }
}
