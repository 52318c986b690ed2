//! Resolving each manifest's API resource and namespace, and fetching its live object.

use std::collections::{BTreeMap, HashMap, HashSet};

use futures::StreamExt;
use landfall_core::check::{drop_duplicates, namespace_fault, unknown_kind};
use landfall_core::fault::Fault;
use landfall_core::input::Manifest;
use landfall_core::object::Object;
use landfall_core::plan::{HELM, manager_of};
use landfall_core::resource::Resource;
use landfall_runtime::api::{Error, Request};
use landfall_runtime::client::CONCURRENCY;
use landfall_runtime::discovery::Discovery;
use landfall_runtime::session::Session;

/// Up to this many objects of a kind are fetched one by one, to avoid listing unrelated ones.
const MAX_SINGLE_GETS: usize = 8;

pub(crate) struct Resolved {
    pub(crate) manifest: Manifest,
    pub(crate) resource: Resource,
    /// Whether the cluster serves the kind already. If not, a CRD in the input defines it.
    pub(crate) is_served: bool,
    pub(crate) live: Option<Object>,
}

impl Resolved {
    pub(crate) fn new(manifest: Manifest, resource: Resource) -> Self {
        Self { manifest, resource, is_served: true, live: None }
    }

    pub(crate) fn object(&self) -> &Object {
        &self.manifest.object
    }

    /// The live object, unless it is terminating.
    pub(crate) fn existing(&self) -> Option<&Object> {
        self.live.as_ref().filter(|live| !live.is_terminating())
    }
}

/// Returns the manifests whose kind the cluster serves or the input defines, deduplicated. The others become faults.
pub(crate) async fn resolve(
    session: &Session,
    mut discovery: Discovery,
    manifests: Vec<Manifest>,
    faults: &mut Vec<Fault>,
) -> Result<Vec<Resolved>, Error> {
    discovery.learn(manifests.iter().map(|manifest| manifest.object.api_version().to_owned()).collect()).await?;
    let crds: Vec<&Object> =
        manifests.iter().map(|manifest| &manifest.object).filter(|object| object.is_crd()).collect();
    let mut groups: HashMap<String, Vec<Resource>> = HashMap::new();
    let mut kinds = Vec::with_capacity(manifests.len());
    for manifest in &manifests {
        let reference = manifest.object.reference();
        let served = discovery.kind_of(&reference).await?;
        let is_served = served.is_some();
        let resource = crds.iter().find_map(|crd| Resource::defined_by(crd, &reference)).or(served);
        if resource.is_none() {
            let group = reference.group();
            if !groups.contains_key(group) {
                let defined = crds.iter().filter(|crd| crd.at("spec.group").text() == group);
                let mut siblings: Vec<Resource> = defined.flat_map(|crd| Resource::all_defined_by(crd)).collect();
                siblings.extend(discovery.group(group).await?);
                groups.insert(group.to_owned(), siblings);
            }
            faults.push(unknown_kind(manifest, groups.get(group).map_or(&[], Vec::as_slice)));
        }
        kinds.push(resource.map(|resource| (resource, is_served)));
    }

    let mut items = Vec::with_capacity(manifests.len());
    for (mut manifest, kind) in manifests.into_iter().zip(kinds) {
        let Some((resource, is_served)) = kind else { continue };
        // For a chart, `-n` is only the default, as in Helm.
        let is_checked = resource.is_namespaced && manifest.is_new_input() && manager_of(&manifest.object) != HELM;
        if is_checked && let Some(fault) = namespace_fault(&manifest, session.api.explicit_namespace()) {
            faults.push(fault);
            continue;
        }
        set_namespace(&mut manifest.object, Some(&resource), session.api.namespace());
        items.push(Resolved { is_served, ..Resolved::new(manifest, resource) });
    }
    Ok(drop_duplicates(items, |item| &item.manifest, faults))
}

/// Removes a cluster-scoped object's namespace, and defaults any other's. An unknown kind counts as namespaced.
pub(crate) fn set_namespace(object: &mut Object, resource: Option<&Resource>, default: &str) {
    if resource.is_some_and(|resource| !resource.is_namespaced) {
        object.remove(&["metadata", "namespace"]);
    } else if object.namespace().is_none() {
        object.set(&["metadata", "namespace"], default);
    }
}

/// Sets each item's `live`. Returns a fault for each that the user has no permission to read.
pub(crate) async fn find_live(session: &Session, items: &mut [Resolved]) -> Result<Vec<Fault>, Error> {
    let mut groups: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (index, item) in items.iter().enumerate().filter(|(_, item)| item.is_served) {
        groups
            .entry((&item.resource.api_version, &item.resource.kind, item.object().namespace()))
            .or_default()
            .push(index);
    }
    let (many, few): (Vec<Vec<usize>>, Vec<Vec<usize>>) =
        groups.into_values().partition(|group| group.len() > MAX_SINGLE_GETS);
    let shared = &*items;
    let listed = futures::stream::iter(many).map(|group| list(session, shared, group)).buffer_unordered(CONCURRENCY);
    let mut single = few.concat();
    let mut found = Vec::new();
    for (group, objects) in listed.collect::<Vec<_>>().await {
        match objects {
            Ok(mut objects) => {
                found.extend(group.into_iter().map(|index| (index, Ok(objects.remove(items[index].object().name())))))
            }
            // A Role with `resourceNames` allows get, but not list.
            Err(error) if error.refusal().is_some() => single.extend(group),
            Err(error) => return Err(error),
        }
    }
    let get = |index: usize| async move {
        let item = &shared[index];
        (index, session.client.get(&item.resource, item.object()).await)
    };
    found.extend(futures::stream::iter(single).map(get).buffer_unordered(CONCURRENCY).collect::<Vec<_>>().await);

    let mut faults = Vec::new();
    for (index, live) in found {
        match live {
            Ok(live) => items[index].live = live,
            Err(Error::Refused(refusal, _)) => faults.extend(refusal.faults(&items[index].manifest)),
            Err(error) => return Err(error),
        }
    }
    Ok(faults)
}

async fn list(
    session: &Session,
    items: &[Resolved],
    group: Vec<usize>,
) -> (Vec<usize>, Result<BTreeMap<String, Object>, Error>) {
    let names: HashSet<&str> = group.iter().map(|index| items[*index].object().name()).collect();
    let first = &items[group[0]];
    let request = Request::collection(&first.resource, first.object().namespace());
    let objects =
        session.client.list(&first.resource, request, |object| names.contains(object.name()).then_some(object)).await;
    let by_name = objects.map(|objects| objects.into_iter().map(|object| (object.name().to_owned(), object)).collect());
    (group, by_name)
}
