//! The guard that every deletion must pass.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::Serialize;

use super::usage::Usage;
use crate::job::is_daemon_job;
use crate::object::{Object, ObjectRef, is_custom_group};
use crate::resource::Resource;
use crate::rules::Rulebook;

/// Why objects are about to be deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeleteReason {
    /// An apply or a rollback removes them from a release.
    Prune,
    /// They will be recreated.
    Replacement,
    /// Their release, or everything in their file, is being deleted.
    Deletion,
    /// The user named each of them.
    DeletionByName,
}

/// An object that was due for deletion, but is kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Kept {
    /// The object.
    pub object: ObjectRef,
    /// Why it is kept, and what would delete it.
    pub reason: String,
}

impl Kept {
    /// An object that is kept for this reason.
    pub fn new(object: ObjectRef, reason: impl Into<String>) -> Self {
        Self { object, reason: reason.into() }
    }
}

/// An object that may be deleted. Only the guard creates these, and deletion accepts nothing else.
#[derive(Clone, Debug)]
pub struct Approved(Object);

impl Approved {
    pub fn object(&self) -> &Object {
        &self.0
    }
}

#[derive(Clone, Debug)]
pub struct Guard {
    pub reason: DeleteReason,
    pub deletes_data: bool,
    /// Messages may mention command-line flags.
    pub has_cli: bool,
    pub kills_jobs: bool,
    /// The UIDs of all direct and indirect owners of PVCs.
    pub pvc_owners: HashSet<String>,
    /// Whether `pvc_owners` is complete.
    pub has_seen_all_pvcs: bool,
    /// The UIDs of running Jobs, and of the CronJobs and DaemonJobs that own one.
    pub running_jobs: HashSet<String>,
    /// The UIDs of the custom resources whose rule says that they hold no data.
    pub disposable: HashSet<String>,
    pub rules: Arc<Rulebook>,
    /// The namespaces that the failed operation created.
    pub own_namespaces: HashSet<String>,
    /// The names of the namespaces and CRDs that the remaining objects need.
    pub still_needed: HashSet<String>,
    /// Only used for a prune.
    pub usage: Usage,
}

impl Guard {
    pub fn new(reason: DeleteReason) -> Self {
        Self {
            reason,
            deletes_data: false,
            has_cli: true,
            kills_jobs: matches!(reason, DeleteReason::Deletion | DeleteReason::DeletionByName),
            pvc_owners: HashSet::new(),
            has_seen_all_pvcs: false,
            running_jobs: HashSet::new(),
            disposable: HashSet::new(),
            rules: Arc::default(),
            own_namespaces: HashSet::new(),
            still_needed: HashSet::new(),
            usage: Usage::default(),
        }
    }

    /// Records whether the object is disposable or running, according to the rule for its kind.
    pub fn apply_rule(&mut self, object: &Object, resource: &Resource) {
        let Ok(Some(rule)) = self.rules.find(object.group_kind(), resource.rule.as_ref()) else { return };
        self.disposable.extend(rule.is_disposable.then(|| object.uid().to_owned()));
        if rule.runs_once(object) && crate::rules::read(Some(&rule), object).0.is_running {
            self.running_jobs.insert(object.uid().to_owned());
        }
    }

    pub fn check(&self, objects: Vec<Object>) -> (Vec<Approved>, Vec<Kept>) {
        // A kept object also protects its namespace, even one that the failed operation created.
        let is_held =
            |object: &&Object| self.running_reason(object).is_some() || has_keep_mark(object) && !self.deletes_data;
        let held: HashSet<String> =
            objects.iter().filter(is_held).filter_map(Object::namespace).map(str::to_owned).collect();
        let is_disposable_namespace = |namespace: &str| {
            self.own_namespaces.contains(namespace)
                && !held.contains(namespace)
                && !self.still_needed.contains(namespace)
        };
        let keep_reason = |object: &Object| {
            let is_namespace = object.group_kind() == ("", "Namespace");
            let scope = if is_namespace { Some(object.name()) } else { object.namespace() };
            if (is_namespace || object.is_crd()) && self.still_needed.contains(object.name()) {
                Some("the release still needs it".to_owned())
            } else if is_namespace && held.contains(object.name()) {
                Some("it holds an object that stays".to_owned())
            } else if let Some(why) = self.running_reason(object) {
                Some(why.to_owned())
            } else {
                let data = self.data_reason(object).filter(|_| {
                    !self.deletes_data && (has_keep_mark(object) || !scope.is_some_and(is_disposable_namespace))
                });
                data.map(|why| if self.has_cli { format!("{why}; --delete-data deletes it") } else { why.to_owned() })
            }
        };
        let keep_reasons: Vec<Option<String>> = objects.iter().map(keep_reason).collect();
        let mut in_use = HashMap::new();
        if self.reason == DeleteReason::Prune {
            let those = |stay: bool| {
                let chosen = objects.iter().zip(&keep_reasons).filter(|(_, keep_reason)| keep_reason.is_some() == stay);
                chosen.map(|(object, _)| object).collect::<Vec<_>>()
            };
            in_use = self.usage.in_use(&those(false), &those(true));
        }
        let (mut approved, mut kept) = (Vec::new(), Vec::new());
        for (object, keep_reason) in objects.into_iter().zip(keep_reasons) {
            let user = || in_use.get(&object.reference());
            match keep_reason.or_else(|| user().map(|user| format!("{user} still uses it; a later apply removes it"))) {
                Some(reason) => kept.push(Kept::new(object.reference(), reason)),
                None => approved.push(Approved(object)),
            }
        }
        (approved, kept)
    }

    fn running_reason(&self, object: &Object) -> Option<&'static str> {
        let count = |name| object.at("status").key(name).count();
        let is_under_way = is_daemon_job(object) && count("running") > 0 && count("succeeded").max(count("failed")) > 0;
        let is_running = !self.kills_jobs && (is_under_way || self.running_jobs.contains(object.uid()));
        is_running.then(|| if object.kind() == "CronJob" { "one of its Jobs is running" } else { "it is running" })
    }

    fn data_reason(&self, object: &Object) -> Option<&'static str> {
        let is_data_kind =
            matches!(object.group_kind(), ("", "Namespace" | "PersistentVolumeClaim" | "PersistentVolume"))
                || object.is_crd();
        let is_custom = is_custom_group(object.group());
        let deletes_its_pvcs = object.at("spec.persistentVolumeClaimRetentionPolicy.whenDeleted").text() == "Delete";
        if has_keep_mark(object) {
            Some("it is marked to be kept")
        } else if is_data_kind && self.reason != DeleteReason::DeletionByName {
            Some("it may hold data")
        } else if is_custom
            && self.reason == DeleteReason::Prune
            && !is_daemon_job(object)
            && !self.disposable.contains(object.uid())
        {
            Some("a custom resource may hold data")
        } else if self.pvc_owners.contains(object.uid()) {
            Some("it owns a PersistentVolumeClaim, which would be deleted with it")
        } else {
            (!self.has_seen_all_pvcs && (is_custom || deletes_its_pvcs))
                .then_some("it may own a PersistentVolumeClaim, and those cannot be listed")
        }
    }
}

pub fn has_keep_mark(object: &Object) -> bool {
    let own = object.annotation("landfall.dev/keep").or(object.label("landfall.dev/keep"));
    own.is_some_and(|value| value != "false")
        || object.annotation("helm.sh/resource-policy").is_some_and(|policy| policy.trim().eq_ignore_ascii_case("keep"))
}

/// Whether a rollback may write `old` over `live`. May first adjust `old`, so that no StatefulSet PVC is deleted.
pub fn make_safe_to_restore(old: &mut Object, live: Option<&Object>) -> bool {
    let Some(live) = live else { return true };
    if old.is_crd() || matches!(old.group_kind(), ("", "PersistentVolumeClaim" | "PersistentVolume")) {
        return false;
    }
    let deletes_pvcs = |set: &Object| set.at("spec.persistentVolumeClaimRetentionPolicy.whenScaled").text() == "Delete";
    if old.group_kind() == ("apps", "StatefulSet") && (deletes_pvcs(old) || deletes_pvcs(live)) {
        let range = |set: &Object| {
            let first = set.at("spec.ordinals.start").count();
            (first, first.saturating_add(set.at("spec.replicas").count_or(1)))
        };
        let ((old_first, old_end), (first, end)) = (range(old), range(live));
        if old_first > first {
            old.set(&["spec", "ordinals", "start"], first);
        }
        if old_first > first || old_end < end {
            old.set(&["spec", "replicas"], end.max(old_end) - first.min(old_first));
        }
    }
    true
}
