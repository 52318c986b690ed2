//! Services that select no ready pod.

use std::collections::BTreeSet;

use super::near_miss::Candidate;
use super::workload::{LabelMap, Template, Workload, label_map, written};
use super::{Examiner, Origin, Phase, Query, Scope, Service};
use crate::judge::Finding;
use crate::object::{Identity, Object, ObjectRef};
use crate::resource::Resource;
use crate::selector::is_added_by_controller;
use crate::status::CauseCode;

/// One Service, and the operation's workloads that it selects or selected.
pub(super) struct Subject<'a> {
    pub(super) service: &'a Service,
    /// The Service, or the workload whose change affects a Service outside the input.
    pub(super) blamed: &'a ObjectRef,
    pub(super) selector: LabelMap,
    old_selector: LabelMap,
    pub(super) workloads: Vec<&'a Workload>,
}

impl Subject<'_> {
    pub(super) fn is_in_the_input(&self) -> bool {
        self.blamed.kind == "Service"
    }

    /// What a message calls the Service.
    pub(super) fn name(&self) -> String {
        if self.is_in_the_input() { "it".to_owned() } else { self.service.object.reference().to_string() }
    }

    pub(super) fn selected(&self) -> impl Iterator<Item = (&Workload, &Template)> {
        let templates = self.workloads.iter().filter_map(|workload| Some((*workload, workload.after.as_ref()?)));
        templates.filter(|(_, template)| template.is_selected_by(&self.selector))
    }

    pub(super) fn selected_before(&self) -> impl Iterator<Item = (&Workload, &Template)> {
        let templates = self.workloads.iter().filter_map(|workload| Some((*workload, workload.before.as_ref()?)));
        templates.filter(|(_, template)| template.wants_pods && template.is_selected_by(&self.old_selector))
    }

    /// The workloads that the operation takes from it, other than by scaling them to zero.
    fn lost(&self) -> impl Iterator<Item = (&Workload, &Template)> {
        self.selected_before().filter(|(workload, _)| match &workload.after {
            Some(after) => after.wants_pods && !after.is_selected_by(&self.selector),
            None => self.selected().next().is_none(),
        })
    }
}

pub(super) fn is_ready(pod: &Object) -> bool {
    !pod.is_terminating() && pod.condition_with("Ready", "True").is_some()
}

/// A Deployment's ReplicaSets have its name and a hash.
fn belongs_to(pod: &Object, workload: &ObjectRef) -> bool {
    let owner = pod.controller().map_or(pod.name(), |owner| owner.key("name").text());
    let stem = owner.rsplit_once('-').filter(|_| pod.label("pod-template-hash").is_some());
    stem.map_or(owner, |(stem, _)| stem) == workload.name || owner == workload.name
}

fn selector_of(service: &Object) -> LabelMap {
    let is_alias = service.at("spec.type").text() == "ExternalName";
    if is_alias { LabelMap::new() } else { label_map(service.at("spec.selector")) }
}

impl Scope {
    fn subject<'a>(&'a self, service: &'a Service, blamed: &'a ObjectRef) -> Subject<'a> {
        let selector = selector_of(&service.object);
        let old_selector = service.before.as_ref().map(selector_of).unwrap_or_default();
        let candidates = |selector: &LabelMap| {
            let labels = selector.iter().filter(|(key, _)| !is_added_by_controller(key));
            let sets = labels.map(|(key, value)| self.by_label.get(&(key.clone(), value.clone())));
            sets.min_by_key(|set| set.map(BTreeSet::len)).flatten().cloned().unwrap_or_default()
        };
        let positions = &candidates(&selector) | &candidates(&old_selector);
        let workloads = positions.into_iter().map(|position| &self.workloads[position]);
        let workloads = workloads.filter(|workload| workload.reference.namespace == blamed.namespace).collect();
        Subject { service, blamed, selector, old_selector, workloads }
    }
}

impl<'a> Examiner<'a> {
    pub(super) fn services(&mut self) {
        let scope = self.scope;
        for service in &scope.services {
            let name = service.object.reference();
            let subject = scope.subject(service, &name);
            let is_affected = service.is_changed || subject.workloads.iter().any(|workload| workload.is_changed);
            if !subject.selector.is_empty() && (is_affected || scope.origin != Origin::InputAfterSuccess) {
                self.service(&subject);
            }
        }
        let mut seen = BTreeSet::new();
        for workload in &scope.workloads {
            let Some((before, after)) = workload.before.as_ref().zip(workload.after.as_ref()) else { continue };
            let keeps_labels = before.labels.iter().all(|(key, value)| after.labels.get(key) == Some(value));
            if keeps_labels && before.ports.iter().all(|port| after.ports.contains(port)) {
                continue;
            }
            let namespace = workload.reference.namespace.as_deref();
            for object in self.all(&Resource::services(), namespace).unwrap_or_default() {
                let identity = Identity::from(object);
                let is_outside = !scope.members.contains(&identity) && !scope.pruned.contains(&identity);
                if is_outside && before.is_selected_by(&selector_of(object)) && seen.insert(identity) {
                    let service = Service { object: object.clone(), before: Some(object.clone()), is_changed: false };
                    self.service(&scope.subject(&service, &workload.reference));
                }
            }
        }
    }

    pub(super) fn pods(&mut self, subject: &Subject<'_>, selector: &LabelMap) -> Option<&'a [Object]> {
        let namespace = subject.blamed.namespace.clone().unwrap_or_default();
        self.objects(Query::Pods { namespace, selector: selector.clone() })
    }

    fn service(&mut self, subject: &Subject<'_>) -> Option<()> {
        if subject.selected().any(|(_, template)| template.wants_pods) {
            return self.ports(subject);
        }
        let is_redirected = !subject.old_selector.is_empty() && subject.old_selector != subject.selector;
        let is_idle = subject.selected().next().is_some();
        if is_idle && !is_redirected && subject.lost().next().is_none() {
            return None;
        }
        let pods = self.pods(subject, &subject.selector)?;
        let is_leaving = |pod: &Object| {
            subject.lost().any(|(lost, old)| old.is_selected_by(&subject.selector) && belongs_to(pod, &lost.reference))
        };
        if pods.iter().any(|pod| is_ready(pod) && !is_leaving(pod)) {
            return self.ports(subject);
        }
        let evidence = match subject.lost().next() {
            Some((Workload { reference, after: Some(after), .. }, _)) => Some(labels_of(reference, after, subject)),
            Some((Workload { reference, .. }, _)) => {
                Some(format!("{reference}, which served it, has left the release"))
            }
            None if is_redirected && (!is_idle || subject.selected_before().next().is_none()) => {
                let served = self.pods(subject, &subject.old_selector)?.iter().find(|pod| is_ready(pod));
                served.map(|pod| labels_of(&pod.reference(), &Template::of(pod), subject))
            }
            None => None,
        };
        let may_be_a_slip = pods.is_empty() && !is_idle && subject.is_in_the_input();
        let selector = written(&subject.selector);
        match evidence.or_else(|| may_be_a_slip.then(|| self.near_miss(subject)).flatten()) {
            Some(evidence) => {
                let headline = format!("{} reaches no pod: it selects {selector}; {evidence}", subject.name());
                let hint = "make the Service's selector and the pod template's labels match";
                self.report_no_endpoints(subject, Finding::new(CauseCode::NoEndpoints, headline).hint(hint));
            }
            None if subject.is_in_the_input() => self.note(subject.blamed, format!("no ready pod has {selector}")),
            None => {}
        }
        None
    }

    pub(super) fn report_no_endpoints(&mut self, subject: &Subject<'_>, mut finding: Finding) {
        finding.topic = format!("{} {}", finding.topic, subject.service.object.name());
        if self.phase == Phase::RollingOut {
            (finding.pause, self.result.needs_pods) = (Some("until the workloads have landed"), true);
        }
        self.report(subject.blamed, finding);
    }

    /// Describes the workload that the Service was meant for, if there is one.
    fn near_miss(&mut self, subject: &Subject<'_>) -> Option<String> {
        let (scope, namespace) = (self.scope, subject.blamed.namespace.as_deref());
        let find = |workloads: &[Workload], others: &[&Object]| {
            let selectors: Vec<LabelMap> = others.iter().map(|service| selector_of(service)).collect();
            let local = workloads.iter().filter(|workload| workload.reference.namespace.as_deref() == namespace);
            let templates = local.filter_map(|workload| Some((&workload.reference, workload.after.as_ref()?)));
            let meant = templates.filter(|(reference, template)| {
                let may_gain_labels = template.has_service_account || scope.has_custom_resource;
                let mut candidate = Candidate { name: &reference.name, template, has_service: false, may_gain_labels };
                template.wants_pods && candidate.is_meant_by(&subject.blamed.name, &subject.selector) && {
                    candidate.has_service = selectors.iter().any(|selector| template.is_selected_by(selector));
                    candidate.is_meant_by(&subject.blamed.name, &subject.selector)
                }
            });
            let nearest = meant.min_by_key(|(_, template)| template.mismatches(&subject.selector).count());
            nearest.map(|(reference, template)| labels_of(reference, template, subject))
        };
        let local = scope.services.iter().map(|service| &service.object).filter(|it| it.namespace() == namespace);
        let mut services: Vec<&Object> = local.collect();
        let own = find(&scope.workloads, &services);
        if own.is_none() && scope.origin != Origin::Cluster {
            return None;
        }
        let kinds = [Resource::deployments(), Resource::stateful_sets(), Resource::daemon_sets()];
        let live = kinds.iter().flat_map(|kind| self.all(kind, namespace).unwrap_or_default()).collect::<Vec<_>>();
        let outside = live.into_iter().filter(|object| !scope.members.contains(&Identity::from(*object)));
        let outside: Vec<Workload> = outside.filter_map(|object| Workload::new(Some(object), None, false)).collect();
        // It may be for another release's workload that is scaled to zero.
        if outside.iter().flat_map(|workload| &workload.after).any(|it| it.is_selected_by(&subject.selector)) {
            return None;
        }
        if scope.origin != Origin::Cluster {
            return own;
        }
        services.extend(self.all(&Resource::services(), namespace).unwrap_or_default());
        find(&scope.workloads, &services).or_else(|| find(&outside, &services))
    }
}

/// `deployment/web has app=web`, with the labels that the selector asks about if it has them all.
fn labels_of(object: &ObjectRef, template: &Template, subject: &Subject<'_>) -> String {
    let has_every_key = subject.selector.keys().all(|key| template.labels.contains_key(key));
    let is_shown =
        |key: &str| if has_every_key { subject.selector.contains_key(key) } else { !is_added_by_controller(key) };
    match written(template.labels.iter().filter(|(key, _)| is_shown(key))) {
        labels if labels.is_empty() => format!("{object} has no labels"),
        labels => format!("{object} has {labels}"),
    }
}
