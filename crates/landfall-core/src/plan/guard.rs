//! The one guard that stands before every deletion.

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
    /// They have left a release, by an apply or a rollback.
    Prune,
    /// They are to be made anew.
    Replacement,
    /// Their release, or their file, is being deleted.
    Deletion,
    /// The user has named each of them.
    DeletionByName,
}

/// An object that was due for deletion, and stays.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Kept {
    /// The object.
    pub object: ObjectRef,
    /// Why it stays, and what would remove it.
    pub reason: String,
}

impl Kept {
    /// An object that stays for this reason.
    pub fn new(object: ObjectRef, reason: impl Into<String>) -> Self {
        Self { object, reason: reason.into() }
    }
}

/// An object that the guard has let through. There is no other way to get one, and nothing else can be deleted.
#[derive(Clone, Debug)]
pub struct Approved(Object);

impl Approved {
    /// The object, as the guard saw it.
    pub fn object(&self) -> &Object {
        &self.0
    }
}

/// What the guard goes by.
#[derive(Clone, Debug)]
pub struct Guard {
    /// Why the objects are about to be deleted.
    pub reason: DeleteReason,
    /// Whether the user has allowed data to be deleted.
    pub deletes_data: bool,
    /// Whether a reason may name the flag that overrides it.
    pub has_cli: bool,
    /// Whether the user has allowed running Jobs to be killed.
    pub kills_jobs: bool,
    /// The UIDs of all that owns a claim, at any depth.
    pub pvc_owners: HashSet<String>,
    /// Whether that is known in full.
    pub has_seen_all_pvcs: bool,
    /// The UIDs of the Jobs that are running, and of the CronJobs and DaemonJobs that have such a Job.
    pub running_jobs: HashSet<String>,
    /// The UIDs of the custom resources whose rule says that they stand for no data.
    pub disposable: HashSet<String>,
    /// The user's rules.
    pub rules: Arc<Rulebook>,
    /// The namespaces that the failed operation itself made.
    pub own_namespaces: HashSet<String>,
    /// The namespaces, and the definitions by name, that objects which stay depend on.
    pub still_needed: HashSet<String>,
    /// Who uses which config and ServiceAccount, for a prune.
    pub usage: Usage,
}

impl Guard {
    /// A guard that knows nothing of the cluster yet, and allows nothing extra.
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

    /// Takes in what the rule for its kind says of an object.
    pub fn apply_rule(&mut self, object: &Object, resource: &Resource) {
        let Ok(Some(rule)) = self.rules.find(object.group_kind(), resource.rule.as_ref()) else { return };
        self.disposable.extend(rule.is_disposable.then(|| object.uid().to_owned()));
        if rule.runs_once(object) && crate::rules::read(Some(&rule), object).0.is_running {
            self.running_jobs.insert(object.uid().to_owned());
        }
    }

    /// Sorts `objects` into those that may go and those that stay.
    pub fn check(&self, objects: Vec<Object>) -> (Vec<Approved>, Vec<Kept>) {
        // What must stay keeps its namespace, even one that is no data itself.
        let is_held = |object: &&Object| self.activity(object).is_some() || is_marked(object) && !self.deletes_data;
        let held: HashSet<String> =
            objects.iter().filter(is_held).filter_map(Object::namespace).map(str::to_owned).collect();
        let goes_whole = |namespace: &str| {
            self.own_namespaces.contains(namespace)
                && !held.contains(namespace)
                && !self.still_needed.contains(namespace)
        };
        let objection = |object: &Object| {
            let is_namespace = object.group_kind() == ("", "Namespace");
            let scope = if is_namespace { Some(object.name()) } else { object.namespace() };
            if (is_namespace || object.is_crd()) && self.still_needed.contains(object.name()) {
                Some("the release still needs it".to_owned())
            } else if is_namespace && held.contains(object.name()) {
                Some("it holds an object that stays".to_owned())
            } else if let Some(activity) = self.activity(object) {
                Some(activity.to_owned())
            } else {
                let data = self
                    .data(object)
                    .filter(|_| !self.deletes_data && (is_marked(object) || !scope.is_some_and(goes_whole)));
                data.map(|why| if self.has_cli { format!("{why}; --delete-data deletes it") } else { why.to_owned() })
            }
        };
        let objections: Vec<Option<String>> = objects.iter().map(objection).collect();
        let mut in_use = HashMap::new();
        if self.reason == DeleteReason::Prune {
            let those = |stay: bool| {
                let chosen = objects.iter().zip(&objections).filter(|(_, objection)| objection.is_some() == stay);
                chosen.map(|(object, _)| object).collect::<Vec<_>>()
            };
            in_use = self.usage.in_use(&those(false), &those(true));
        }
        let (mut approved, mut kept) = (Vec::new(), Vec::new());
        for (object, objection) in objects.into_iter().zip(objections) {
            let user = || in_use.get(&object.reference());
            match objection.or_else(|| user().map(|user| format!("{user} still uses it; a later apply removes it"))) {
                Some(reason) => kept.push(Kept::new(object.reference(), reason)),
                None => approved.push(Approved(object)),
            }
        }
        (approved, kept)
    }

    fn activity(&self, object: &Object) -> Option<&'static str> {
        let count = |name| object.at("status").key(name).count();
        let is_under_way = is_daemon_job(object) && count("running") > 0 && count("succeeded").max(count("failed")) > 0;
        let is_running = !self.kills_jobs && (is_under_way || self.running_jobs.contains(object.uid()));
        is_running.then(|| if object.kind() == "CronJob" { "one of its Jobs is running" } else { "it is running" })
    }

    fn data(&self, object: &Object) -> Option<&'static str> {
        let is_store = matches!(object.group_kind(), ("", "Namespace" | "PersistentVolumeClaim" | "PersistentVolume"))
            || object.is_crd();
        let is_custom = is_custom_group(object.group());
        let deletes_its_claims = object.at("spec.persistentVolumeClaimRetentionPolicy.whenDeleted").text() == "Delete";
        if is_marked(object) {
            Some("it is marked to be kept")
        } else if is_store && self.reason != DeleteReason::DeletionByName {
            Some("it may hold data")
        } else if is_custom
            && self.reason == DeleteReason::Prune
            && !is_daemon_job(object)
            && !self.disposable.contains(object.uid())
        {
            Some("a custom resource may stand for data")
        } else if self.pvc_owners.contains(object.uid()) {
            Some("it owns a claim, which would go with it")
        } else {
            (!self.has_seen_all_pvcs && (is_custom || deletes_its_claims))
                .then_some("it may own a claim, and claims cannot be read")
        }
    }
}

fn is_marked(object: &Object) -> bool {
    let own = object.annotation("landfall.dev/keep").or(object.label("landfall.dev/keep"));
    own.is_some_and(|value| value != "false")
        || object.annotation("helm.sh/resource-policy").is_some_and(|policy| policy.trim().eq_ignore_ascii_case("keep"))
}

/// Whether a rollback may write `old` over `live`. It may first have to be changed so that it loses no data.
pub fn make_safe_to_restore(old: &mut Object, live: Option<&Object>) -> bool {
    let Some(live) = live else { return true };
    if old.is_crd() || matches!(old.group_kind(), ("", "PersistentVolumeClaim" | "PersistentVolume")) {
        return false;
    }
    let deletes_claims =
        |set: &Object| set.at("spec.persistentVolumeClaimRetentionPolicy.whenScaled").text() == "Delete";
    if old.group_kind() == ("apps", "StatefulSet") && (deletes_claims(old) || deletes_claims(live)) {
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
