//! Service ports whose `targetPort` reaches nothing.

use std::collections::BTreeSet;
use std::time::Duration;

use super::named::Part;
use super::services::{Subject, is_ready};
use super::workload::{Template, protocol_of, target_of};
use super::{Answer, Examiner, Phase, Query};
use crate::field::Field;
use crate::judge::Finding;
use crate::object::{Object, ObjectRef};
use crate::resource::Resource;
use crate::status::CauseCode;
use crate::wording::listed;
use crate::{duration, selector};

/// How long a program without a readiness probe may take to listen on its first port.
const STARTUP_TIME: Duration = Duration::from_secs(60);
/// Of the Service's workloads, this many are tried.
const MAX_PROBED_PODS: usize = 3;

impl Examiner<'_> {
    pub(super) fn ports(&mut self, subject: &Subject<'_>) -> Option<()> {
        let ports = subject.service.object.at("spec.ports");
        let is_declared = |port: &Field<'_>| subject.selected().any(|(_, template)| template.serves(*port));
        let mut dead: Vec<Field<'_>> = ports.items().filter(|port| !is_declared(port)).collect();
        let mut may_be_starting = false;
        let (target, declared): (ObjectRef, _) = match self.phase {
            _ if dead.is_empty() => return None,
            Phase::RollingOut => {
                self.result.needs_pods = true;
                return None;
            }
            Phase::Planned => {
                let (workload, template) = subject.selected().find(|(_, template)| template.wants_pods)?;
                for port in dead.extract_if(.., |port| target_of(*port).int().is_some()) {
                    let (name, number) = (&workload.reference, target_of(port).0);
                    let note = format!("{name} does not declare the targetPort {number}{}", declarations(template));
                    self.note(subject.blamed, note);
                }
                (workload.reference.clone(), declarations(template))
            }
            Phase::Landed => {
                let mut pods: Vec<&Object> = self.pods(subject, &subject.selector)?.iter().collect();
                let mut owners = BTreeSet::new();
                pods.retain(|pod| is_ready(pod) && owners.insert(pod.controller().map(|it| it.key("uid").text())));
                // A webhook may have added a container.
                dead.retain(|port| !pods.iter().any(|pod| Template::of(pod).serves(*port)));
                pods.truncate(MAX_PROBED_PODS);
                dead.retain(|port| target_of(*port).nonempty().is_some() || self.is_refused_by_all(&pods, *port));
                let pod = *pods.first().filter(|_| !dead.is_empty())?;
                may_be_starting = self.may_be_starting(subject, pod);
                let workload = subject.selected().next().map(|(workload, _)| workload.reference.clone());
                (workload.unwrap_or_else(|| pod.reference()), declarations(&Template::of(pod)))
            }
        };
        // A headless Service often has a port only because it once had to.
        let is_useless = dead.len() == ports.items().count()
            && subject.service.object.at("spec.clusterIP").text() != "None"
            && subject.is_in_the_input();
        for port in dead {
            let (name, number) = (subject.name(), port.key("port").0);
            let headline = match target_of(port).nonempty() {
                Some(wanted) => format!("{name} sends port {number} to {wanted:?}, and {target} has no such port"),
                None => {
                    format!("{name} sends port {number} to {}, where {target} refuses connections", target_of(port).0)
                }
            };
            // Charts often have a Service port for metrics that are turned off.
            if is_useless || is_broken_by_the_change(subject, port) || self.is_routed_to(subject, port) {
                let mut finding = Finding::new(CauseCode::NoEndpoints, headline + &declared)
                    .hint("correct the Service's targetPort, or make the program listen on it at the pod's address");
                finding.topic = format!("port {number}");
                finding.pause = Some("while the program may be starting")
                    .filter(|_| may_be_starting && target_of(port).int().is_some());
                self.report_no_endpoints(subject, finding);
            } else if subject.is_in_the_input() {
                self.note(subject.blamed, headline);
            }
        }
        None
    }

    fn is_listening(&mut self, pod: &Object, port: i64) -> Option<bool> {
        let answer = self.answer(Query::Port { pod: pod.reference(), port })?;
        if let Answer::IsListening(is_listening) = answer { Some(*is_listening) } else { None }
    }

    fn is_refused_by_all(&mut self, pods: &[&Object], port: Field<'_>) -> bool {
        let Some(number) = target_of(port).int().filter(|_| protocol_of(port) == "TCP") else { return false };
        pods.iter().all(|pod| {
            // Some network plugins enforce a NetworkPolicy by refusing the connection.
            let selects = |policy: &Object| selector::matches(policy.at("spec.podSelector"), pod.at("metadata.labels"));
            self.is_listening(pod, number) == Some(false)
                && self.all(&Resource::network_policies(), pod.namespace()).is_some_and(|all| !all.iter().any(selects))
        })
    }

    /// Without a readiness probe, a pod is ready before its program listens.
    fn may_be_starting(&mut self, subject: &Subject<'_>, pod: &Object) -> bool {
        let has_probe = |container: Field<'_>| container.key("readinessProbe").exists();
        let starts =
            pod.at("status.containerStatuses").items().filter_map(|it| it.at("state.running.startedAt").time());
        let is_young = starts.max().is_some_and(|start| self.now < duration::after(start, STARTUP_TIME));
        let earlier = subject.service.before.iter().flat_map(|before| before.at("spec.ports").items());
        let others = Template::of(pod).ports.into_iter().map(|(_, number, _)| number);
        let mut others = others.chain(earlier.filter_map(|port| target_of(port).int()));
        is_young
            && !pod.at("spec.containers").items().all(has_probe)
            && !others.any(|port| self.is_listening(pod, port) == Some(true))
    }

    fn is_routed_to(&self, subject: &Subject<'_>, port: Field<'_>) -> bool {
        self.scope.references.iter().any(|(_, reference)| {
            reference.target == subject.service.object.reference()
                && matches!(&reference.part, Part::Port { wanted, .. } if [port.key("port").0, port.key("name").0].contains(&wanted))
        })
    }
}

fn is_broken_by_the_change(subject: &Subject<'_>, port: Field<'_>) -> bool {
    let has_it = |service: &Object| service.at("spec.ports").items().any(|old| target_of(old) == target_of(port));
    subject.service.before.as_ref().is_some_and(|before| !has_it(before))
        || subject.selected_before().any(|(_, template)| template.serves(port))
}

fn declarations(template: &Template) -> String {
    let describe = |(name, number, _): &(String, i64, String)| match name.is_empty() {
        true => number.to_string(),
        false => format!("{name}:{number}"),
    };
    let mut seen = BTreeSet::new();
    match listed(template.ports.iter().filter(|port| seen.insert(port.1)).map(describe)) {
        ports if ports.is_empty() => ports,
        ports => format!("; it declares {ports}"),
    }
}
