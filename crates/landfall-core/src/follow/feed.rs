//! Which watches an operation needs, and what comes out of them.

use std::collections::BTreeMap;

use super::{Labels, Target};
use crate::check::Resource;
use crate::nodes::is_daemon_job;
use crate::object::Object;

/// The objects of one kind in one namespace, listed and then watched over one connection.
#[derive(Clone, Debug)]
pub struct Feed {
    /// The kind.
    pub resource: Resource,
    /// The namespace; none for all of them.
    pub namespace: Option<String>,
    /// The one object that is wanted, where there is only one.
    pub name: Option<String>,
    /// The labels of the objects that are wanted.
    pub labels: Labels,
    /// What its absence costs.
    pub importance: Importance,
}

/// What a feed's absence costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Importance {
    /// Causes are explained less well.
    Helpful,
    /// There can be no verdict.
    Essential,
}

/// What a feed saw.
#[derive(Debug)]
pub enum Change {
    /// These are all the objects of interest, as of this version.
    Listed(Vec<Object>, String),
    /// An object was made or changed.
    Stored(Object),
    /// An object went; this is how it last was.
    Deleted(Object),
}

impl Feed {
    pub(super) fn covers(&self, object: &Object) -> bool {
        self.namespace.as_deref().is_none_or(|namespace| object.namespace() == Some(namespace))
            && self.name.as_deref().is_none_or(|name| name == object.name())
            && self.labels.selects(object)
    }

    /// Whether this feed brings all that `other` would.
    pub fn includes(&self, other: &Self) -> bool {
        (self.resource.group(), &self.resource.kind, &self.namespace)
            == (other.resource.group(), &other.resource.kind, &other.namespace)
            && (self.name.is_none() || self.name == other.name)
            && self.labels.includes(&other.labels)
    }

    /// The feeds that explain trouble: events, nodes and storage classes.
    pub fn evidence(namespace: Option<&str>) -> [Self; 3] {
        let kinds = [
            Resource::built_in("v1", "Event", "events", true),
            Resource::built_in("v1", "Node", "nodes", false),
            Resource::built_in("storage.k8s.io/v1", "StorageClass", "storageclasses", false),
        ];
        kinds.map(|resource| Self::of_all(resource, namespace, Importance::Helpful))
    }

    /// Every object of a kind.
    pub fn of_all(resource: Resource, namespace: Option<&str>, importance: Importance) -> Self {
        let namespace = namespace.filter(|_| resource.is_namespaced).map(str::to_owned);
        Self { resource, namespace, name: None, labels: Labels::default(), importance }
    }
}

/// The feeds that following `targets` takes. Their number depends on kinds and namespaces, not on objects.
pub fn feeds<'a>(targets: impl IntoIterator<Item = &'a Target>) -> Vec<Feed> {
    let (targets, others): (Vec<&Target>, Vec<&Target>) =
        targets.into_iter().partition(|target| target.is_judged() || target.is_always_watched);
    let mut feeds: BTreeMap<(String, String, Option<String>), Feed> = BTreeMap::new();
    let mut add = |feed: Feed| {
        let key = (feed.resource.group().to_owned(), feed.resource.kind.clone(), feed.namespace.clone());
        let known = feeds.entry(key).or_insert_with(|| feed.clone());
        known.name = known.name.take().filter(|name| feed.name.as_ref() == Some(name));
        known.importance = known.importance.max(feed.importance);
    };
    for target in &targets {
        let object = &target.object;
        let whole = |resource, importance| Feed::of_all(resource, object.namespace(), importance);
        add(Feed { name: Some(object.name().to_owned()), ..whole(target.resource.clone(), Importance::Essential) });
        let claims = Resource::built_in("v1", "PersistentVolumeClaim", "persistentvolumeclaims", true);
        let [events, nodes, classes] = Feed::evidence(object.namespace());
        if object.is_workload() {
            add(whole(Resource::pods(), Importance::Essential));
            add(nodes);
            if object.kind() == "Deployment" {
                add(whole(Resource::built_in("apps/v1", "ReplicaSet", "replicasets", true), Importance::Essential));
            }
            if uses_claims(object) {
                add(whole(claims, Importance::Helpful));
            }
            add(events);
        } else if is_daemon_job(object) {
            // Only for their logs: its status has all that a verdict needs.
            [Resource::jobs(), Resource::pods()].into_iter().for_each(|kind| add(whole(kind, Importance::Helpful)));
        } else if target.has_an_operator() {
            // Any other kind that is found to own something is added then. These may have no pod to show for them.
            let makers = [("apps/v1", "ReplicaSet", "replicasets"), ("apps/v1", "StatefulSet", "statefulsets")];
            let makers = makers.map(|(version, kind, plural)| Resource::built_in(version, kind, plural, true));
            let kinds = makers.into_iter().chain([Resource::jobs(), Resource::pods(), claims]);
            kinds.map(|kind| whole(kind, Importance::Helpful)).chain([events, nodes]).for_each(&mut add);
            if let Some(source) = crate::rules::template_source(object) {
                let kind = Resource::built_in("apps/v1", "Deployment", "deployments", true);
                add(Feed { name: Some(source.name), ..whole(kind, Importance::Helpful) });
            }
        } else if object.group_kind() == ("", "PersistentVolumeClaim") {
            add(classes);
            add(events);
        } else if matches!(object.group_kind(), ("", "Service") | ("networking.k8s.io", "Ingress")) {
            add(events);
        }
    }
    // Only an event tells that a CronJob cannot make its Jobs.
    for target in others.iter().filter(|target| target.is_waited_for && target.object.kind() == "CronJob") {
        let [events, ..] = Feed::evidence(target.object.namespace());
        add(events);
    }
    feeds.into_values().flat_map(|feed| narrowed(feed, &targets)).collect()
}

/// A feed of pods takes only those with their workloads' labels, so that a crowded namespace costs no time.
fn narrowed(feed: Feed, targets: &[&Target]) -> Vec<Feed> {
    let is_concerned = |target: &&&Target| target.may_have_pods() && !target.object.is_service();
    let concerned =
        targets.iter().filter(is_concerned).filter(|target| target.object.namespace() == feed.namespace.as_deref());
    // What is being replaced or deleted may have other labels.
    let is_labelled = |target: &&Target| target.object.is_workload() && !target.is_always_watched;
    if (feed.resource.group(), feed.resource.kind.as_str()) != ("", "Pod") || !concerned.clone().all(is_labelled) {
        return vec![feed];
    }
    let workloads: Vec<&Object> = concerned.map(|target| &*target.object).collect();
    Labels::of_pods(&workloads).into_iter().map(|labels| Feed { labels, ..feed.clone() }).collect()
}

/// The feeds that finding all the pods of `targets` takes, and seeing the targets go.
pub fn pod_feeds(targets: &[Target]) -> Vec<Feed> {
    let watched: Vec<Target> =
        targets.iter().map(|target| Target { is_always_watched: true, ..target.clone() }).collect();
    let mut all = Vec::new();
    for Target { object, .. } in targets.iter().filter(|target| !target.object.is_workload()) {
        let kinds =
            [Resource::pods()].into_iter().chain(matches!(object.kind(), "CronJob" | "DaemonJob").then(Resource::jobs));
        all.extend(kinds.map(|kind| Feed::of_all(kind, object.namespace(), Importance::Essential)));
    }
    all.extend(feeds(&watched).into_iter().filter(|feed| feed.importance == Importance::Essential));
    all
}

/// The feeds that a run on every node takes.
pub fn node_feeds(namespace: Option<&str>) -> Vec<Feed> {
    let [events, nodes, _] = Feed::evidence(namespace);
    let essential = [Resource::jobs(), Resource::pods(), nodes.resource];
    essential.into_iter().map(|kind| Feed::of_all(kind, namespace, Importance::Essential)).chain([events]).collect()
}

fn uses_claims(workload: &Object) -> bool {
    let mut volumes = workload.pod_spec().key("volumes").items();
    volumes.any(|volume| volume.key("persistentVolumeClaim").exists() || volume.key("ephemeral").exists())
        || workload.at("spec.volumeClaimTemplates").items().next().is_some()
}
