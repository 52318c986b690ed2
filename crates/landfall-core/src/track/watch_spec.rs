//! The watches that an operation needs, and their events.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Labels, Target};
use crate::job::is_daemon_job;
use crate::object::Object;
use crate::resource::Resource;

/// The API server closes each watch after this time, so one that stays open longer has stalled.
pub const WATCH_TIMEOUT: Duration = Duration::from_secs(10);

/// The objects of one kind in one namespace, listed and then watched over one connection.
#[derive(Clone, Debug)]
pub struct WatchSpec {
    pub resource: Resource,
    /// `None` for all namespaces.
    pub namespace: Option<String>,
    /// Set if only one object is wanted.
    pub name: Option<String>,
    pub labels: Labels,
    pub importance: Importance,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Importance {
    /// Without the watch, causes have less detail.
    Optional,
    /// Without the watch, there can be no verdict.
    Required,
}

#[derive(Debug)]
pub enum WatchEvent {
    /// A complete list, and its resource version.
    Listed(Vec<Object>, String),
    /// An object was added or modified.
    Stored(Object),
    /// The last version of a deleted object.
    Deleted(Object),
}

impl WatchSpec {
    pub(super) fn covers(&self, object: &Object) -> bool {
        self.namespace.as_deref().is_none_or(|namespace| object.namespace() == Some(namespace))
            && self.name.as_deref().is_none_or(|name| name == object.name())
            && self.labels.selects(object)
    }

    /// Whether this watch delivers all that `other` would.
    pub fn includes(&self, other: &Self) -> bool {
        (self.resource.group(), &self.resource.kind, &self.namespace)
            == (other.resource.group(), &other.resource.kind, &other.namespace)
            && (self.name.is_none() || self.name == other.name)
            && self.labels.includes(&other.labels)
    }

    /// The watches that explain failures: events, nodes and StorageClasses.
    pub fn evidence(namespace: Option<&str>) -> [Self; 3] {
        let kinds = [Resource::events(), Resource::nodes(), Resource::storage_classes()];
        kinds.map(|resource| Self::of_all(resource, namespace, Importance::Optional))
    }

    pub fn of_all(resource: Resource, namespace: Option<&str>, importance: Importance) -> Self {
        let namespace = namespace.filter(|_| resource.is_namespaced).map(str::to_owned);
        Self { resource, namespace, name: None, labels: Labels::default(), importance }
    }
}

/// The watches needed to follow `targets`. Their number depends on kinds and namespaces, not on objects.
pub fn watch_specs<'a>(targets: impl IntoIterator<Item = &'a Target>) -> Vec<WatchSpec> {
    let (targets, others): (Vec<&Target>, Vec<&Target>) =
        targets.into_iter().partition(|target| target.is_judged() || target.is_always_watched);
    let mut watch_specs: BTreeMap<(String, String, Option<String>), WatchSpec> = BTreeMap::new();
    let mut add = |spec: WatchSpec| {
        let key = (spec.resource.group().to_owned(), spec.resource.kind.clone(), spec.namespace.clone());
        let known = watch_specs.entry(key).or_insert_with(|| spec.clone());
        known.name = known.name.take().filter(|name| spec.name.as_ref() == Some(name));
        known.importance = known.importance.max(spec.importance);
    };
    for target in &targets {
        let object = &target.object;
        let whole = |resource, importance| WatchSpec::of_all(resource, object.namespace(), importance);
        add(WatchSpec { name: Some(object.name().to_owned()), ..whole(target.resource.clone(), Importance::Required) });
        let pvcs = Resource::pvcs();
        let [events, nodes, classes] = WatchSpec::evidence(object.namespace());
        if object.is_workload() {
            add(whole(Resource::pods(), Importance::Required));
            add(nodes);
            if object.kind() == "Deployment" {
                add(whole(Resource::replica_sets(), Importance::Required));
            }
            if uses_pvcs(object) {
                add(whole(pvcs, Importance::Optional));
            }
            add(events);
        } else if is_daemon_job(object) {
            // Only for their logs: its status has all that a verdict needs.
            [Resource::jobs(), Resource::pods()].into_iter().for_each(|kind| add(whole(kind, Importance::Optional)));
        } else if target.has_an_operator() {
            // Other owner kinds are added as they are discovered. These may fail to create any pod, so are always
            // watched.
            let kinds = [Resource::replica_sets(), Resource::stateful_sets(), Resource::jobs(), Resource::pods(), pvcs];
            kinds.map(|kind| whole(kind, Importance::Optional)).into_iter().chain([events, nodes]).for_each(&mut add);
            if let Some(source) = crate::rules::template_source(object) {
                let kind = Resource::deployments();
                add(WatchSpec { name: Some(source.name), ..whole(kind, Importance::Optional) });
            }
        } else if object.group_kind() == ("", "PersistentVolumeClaim") {
            add(classes);
            add(events);
        } else if matches!(object.group_kind(), ("", "Service") | ("networking.k8s.io", "Ingress")) {
            add(events);
        }
    }
    // Only an event shows that a CronJob cannot create its Jobs.
    for target in others.iter().filter(|target| target.is_waited_for && target.object.kind() == "CronJob") {
        add(WatchSpec::of_all(Resource::events(), target.object.namespace(), Importance::Optional));
    }
    watch_specs.into_values().flat_map(|spec| narrowed(spec, &targets)).collect()
}

/// Limits a pod watch to the workloads' labels, so that a crowded namespace costs no time.
fn narrowed(spec: WatchSpec, targets: &[&Target]) -> Vec<WatchSpec> {
    let is_concerned = |target: &&&Target| target.may_have_pods() && !target.object.is_service();
    let concerned =
        targets.iter().filter(is_concerned).filter(|target| target.object.namespace() == spec.namespace.as_deref());
    // What is being replaced or deleted may have other labels.
    let is_labelled = |target: &&Target| target.object.is_workload() && !target.is_always_watched;
    if (spec.resource.group(), spec.resource.kind.as_str()) != ("", "Pod") || !concerned.clone().all(is_labelled) {
        return vec![spec];
    }
    let workloads: Vec<&Object> = concerned.map(|target| &target.object).collect();
    Labels::of_pods(&workloads).into_iter().map(|labels| WatchSpec { labels, ..spec.clone() }).collect()
}

/// The watches needed to find all pods of `targets`, and to see the targets deleted.
pub fn pod_watch_specs(targets: &[Target]) -> Vec<WatchSpec> {
    let watched: Vec<Target> =
        targets.iter().map(|target| Target { is_always_watched: true, ..target.clone() }).collect();
    let mut all = Vec::new();
    for Target { object, .. } in targets.iter().filter(|target| !target.object.is_workload()) {
        let kinds =
            [Resource::pods()].into_iter().chain(matches!(object.kind(), "CronJob" | "DaemonJob").then(Resource::jobs));
        all.extend(kinds.map(|kind| WatchSpec::of_all(kind, object.namespace(), Importance::Required)));
    }
    all.extend(watch_specs(&watched).into_iter().filter(|spec| spec.importance == Importance::Required));
    all
}

/// The watches for a run on every node.
pub fn node_watch_specs(namespace: Option<&str>) -> Vec<WatchSpec> {
    let [events, nodes, _] = WatchSpec::evidence(namespace);
    let essential = [Resource::jobs(), Resource::pods(), nodes.resource];
    essential.into_iter().map(|kind| WatchSpec::of_all(kind, namespace, Importance::Required)).chain([events]).collect()
}

fn uses_pvcs(workload: &Object) -> bool {
    let mut volumes = workload.pod_spec().key("volumes").items();
    volumes.any(|volume| volume.key("persistentVolumeClaim").exists() || volume.key("ephemeral").exists())
        || workload.at("spec.volumeClaimTemplates").items().next().is_some()
}
