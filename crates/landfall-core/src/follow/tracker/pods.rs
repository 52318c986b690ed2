//! The pods of the objects that are followed.

use super::Tracker;
use crate::follow::{Interest, Leads};
use crate::judge::{STOPPED, State};
use crate::object::Object;
use crate::plan::{is_complete, is_job, runs_once};

impl Tracker {
    /// The pods that the followed objects own, at any depth. Where none is a workload, a Service's count too.
    pub fn pods(&self) -> impl Iterator<Item = &Object> {
        let objects = || self.subjects.iter().filter_map(|subject| subject.latest.as_deref());
        let has_workload = objects().any(Object::is_workload);
        let services: Vec<&Object> = objects().filter(|object| !has_workload && object.is_service()).collect();
        let is_followed = |position: &usize| self.subjects[*position].is_followed();
        self.scene.of_kind("", "Pod").map(|pod| &**pod).filter(move |pod| {
            self.scene.lineage(pod).iter().filter_map(|owner| self.positions.get(owner)).any(is_followed)
                || self.subjects.iter().any(|subject| {
                    subject.judgement.named_pods.includes(pod)
                        && subject.reference.namespace.as_deref() == pod.namespace()
                })
                || services.iter().any(|service| service.sends_traffic_to(pod))
        })
    }

    /// Whether an object's success would need the feeds that otherwise only help.
    pub fn rests_on_pods(&self) -> bool {
        self.subjects.iter().any(|subject| subject.is_followed() && subject.judgement.rests_on_pods)
    }

    /// Whether a followed Job's pod was stopped from outside, so that exit code 0 does not say that it finished.
    pub fn was_stopped(&self, pod: &Object) -> bool {
        let job = self.scene.lineage(pod).iter().find_map(|owner| self.positions.get(owner));
        job.is_some_and(|position| self.subjects[*position].memory.was_stopped(pod, &self.scene))
    }

    /// The Jobs that are `Complete` although they were stopped, each with the value for [`STOPPED`], which it lacks.
    pub fn stopped_jobs(&self) -> impl Iterator<Item = (&Object, String)> {
        let failed =
            self.subjects.iter().filter(|subject| subject.judgement.state == State::Failed && !subject.is_gone);
        failed.filter_map(|subject| {
            let is_unmarked = |job: &&Object| is_job(job) && is_complete(job) && job.annotation(STOPPED).is_none();
            Some((subject.latest.as_deref().filter(is_unmarked)?, subject.judgement.findings.first()?.line()))
        })
    }

    /// What an object owns, at any depth.
    pub fn below(&self, owner: &Object) -> Vec<&Object> {
        self.scene.descendants(owner)
    }

    /// Tells `interest` of the pods that rules name, and answers with what else must be looked at.
    pub fn leads(&self, interest: &Interest) -> Leads {
        let mut kin = interest.kin();
        for subject in &self.subjects {
            let named = &subject.judgement.named_pods;
            let is_in_view =
                |name: &String| self.scene.find("", "Pod", subject.reference.namespace.as_deref(), name).is_some();
            kin.name(named, || named.labels.is_none() && named.names.iter().all(is_in_view));
        }
        kin.take_leads()
    }

    /// Whether the node has said that it started this container, which the pod's status shows only later.
    pub fn has_announced_start(&self, pod: &Object, container: &str) -> bool {
        let path = format!("spec.containers{{{container}}}");
        let is_start = |event: &&Object| {
            (event.at("reason").text(), event.at("involvedObject.fieldPath").text()) == ("Started", path.as_str())
        };
        self.scene.owned(pod, "Event").iter().any(is_start)
    }

    /// Whether every followed object is gone, or has run to its end with all its pods.
    pub fn will_have_no_more_pods(&self) -> bool {
        let is_at_work = |pod: &Object| !matches!(pod.at("status.phase").text(), "Succeeded" | "Failed");
        let is_over = |subject: &super::Subject| {
            let has_ended = matches!(subject.report.state, State::Succeeded | State::Failed);
            subject.is_gone || subject.latest.as_deref().is_none_or(|object| has_ended && runs_once(object))
        };
        self.subjects.iter().all(is_over) && !self.pods().any(is_at_work)
    }
}
