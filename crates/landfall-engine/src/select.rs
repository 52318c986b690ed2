//! Resolving targets, files and label selectors to objects.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::StreamExt;
use landfall_core::fault::{Fault, Faults};
use landfall_core::helm;
use landfall_core::input::Manifest;
use landfall_core::judge::has_rule;
use landfall_core::object::{Identity, Object, ObjectRef, is_custom_group};
use landfall_core::plan::runs_once;
use landfall_core::release::Inventory;
use landfall_core::resource::Resource;
use landfall_core::track::is_part_of_a_workload;
use landfall_core::wording::closest;
use landfall_runtime::api::{Error, Request};
use landfall_runtime::client::CONCURRENCY;
use landfall_runtime::discovery::Discovery;
use landfall_runtime::event::Event;
use landfall_runtime::session::{Session, Stop};

use crate::release::{self, History, View};
use crate::{Manifests, lookup};

/// A set of objects to operate on. The default, with nothing added, is the whole namespace.
#[derive(Debug, Default)]
#[must_use]
pub struct Selection {
    targets: Vec<String>,
    labels: Vec<String>,
    manifests: Option<Manifests>,
}

impl Selection {
    /// Adds `KIND/NAME`, as kubectl takes it, or a release by its name.
    pub fn target(mut self, target: impl Into<String>) -> Self {
        self.targets.push(target.into());
        self
    }

    /// Adds the objects that match a label selector. A workload also matches through its pods' labels.
    pub fn labels(mut self, selector: impl Into<String>) -> Self {
        self.labels.push(selector.into());
        self
    }

    /// Also selects the objects that these manifests name, replacing any manifests that were set before.
    pub fn manifests(self, manifests: Manifests) -> Self {
        Self { manifests: Some(manifests), ..self }
    }

    pub(crate) fn is_whole_namespace(&self) -> bool {
        self.targets.is_empty() && self.labels.is_empty() && self.manifests.is_none()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// A missing object is a fault.
    Wait,
    /// A missing object is returned without a UID.
    Inspect,
    /// As [`Self::Inspect`], but what was selected by name or by label must exist.
    Use,
    /// As [`Self::Inspect`], but releases are returned by name, without their objects.
    Delete,
}

impl Purpose {
    fn needs_a_match(self) -> bool {
        matches!(self, Self::Wait | Self::Use)
    }
}

#[derive(Default)]
pub(crate) struct Found {
    pub(crate) objects: Vec<(Object, Resource)>,
    /// The objects that were selected as `KIND/NAME`.
    pub(crate) named: BTreeSet<Identity>,
    /// The Jobs that succeeded, and have since been deleted.
    pub(crate) done: Vec<ObjectRef>,
    pub(crate) releases: Vec<String>,
    /// The releases whose latest revision was not waited for.
    pub(crate) unjudged: Vec<String>,
}

pub(crate) async fn find(session: &Arc<Session>, selection: Selection, purpose: Purpose) -> Result<Found, Stop> {
    let mut finder =
        Finder { session, discovery: Discovery::new(session), purpose, found: Found::default(), faults: Vec::new() };
    let uses_default_namespace = !selection.labels.is_empty() || !selection.targets.is_empty();
    let outcome = finder.find_all(selection).await;
    if outcome.is_ok() && purpose != Purpose::Delete {
        finder.check_namespaces(uses_default_namespace).await?;
    }
    Faults::check(finder.faults)?;
    outcome?;
    let mut seen = BTreeSet::new();
    finder.found.objects.retain(|(object, _)| seen.insert(Identity::from(object)));
    Ok(finder.found)
}

struct Finder<'a> {
    session: &'a Arc<Session>,
    discovery: Discovery,
    purpose: Purpose,
    found: Found,
    faults: Vec<Fault>,
}

impl Finder<'_> {
    async fn find_all(&mut self, selection: Selection) -> Result<(), Stop> {
        if let Some(manifests) = selection.manifests {
            let (manifests, faults) = manifests.unchecked();
            self.faults.extend(faults);
            self.by_manifests(manifests, &Inventory::default()).await?;
        }
        for target in &selection.targets {
            match target.split_once('/') {
                Some((kind, name)) => self.by_name(kind, name).await?,
                None => self.by_release(target).await?,
            }
        }
        for selector in &selection.labels {
            // An unset shell variable leaves an empty selector, which would match everything.
            if selector.trim().is_empty() {
                self.faults.push(Fault::new("the label selector is empty").with_hint("write it like app=web"));
            } else if self.by_labels(selector).await? == 0 && self.purpose.needs_a_match() && self.faults.is_empty() {
                self.faults.push(self.not_found(&format!("nothing matches {selector:?}")));
            }
        }
        Ok(())
    }

    /// Checks that the namespaces in which nothing was found exist, since a mistyped one looks like an empty one.
    async fn check_namespaces(&self, uses_default_namespace: bool) -> Result<(), Fault> {
        let (objects, default_namespace) =
            (self.found.objects.iter().map(|(object, _)| object), self.session.api.namespace());
        let mut empty: BTreeSet<&str> = objects.clone().filter_map(Object::namespace).collect();
        if uses_default_namespace {
            // A release's objects in a deleted namespace are reported as missing, which is no error.
            empty.retain(|namespace| *namespace == default_namespace);
            empty.extend(self.found.objects.is_empty().then_some(default_namespace));
        }
        for object in objects {
            // A namespace that is itself selected is reported as missing.
            let own = (object.group_kind() == ("", "Namespace")).then(|| object.name());
            empty.remove(own.or(object.namespace().filter(|_| !object.uid().is_empty())).unwrap_or_default());
        }
        for namespace in empty {
            self.session.client.check_namespace(namespace).await?;
        }
        Ok(())
    }

    async fn by_manifests(&mut self, mut manifests: Vec<Manifest>, inventory: &Inventory) -> Result<(), Stop> {
        self.session.events.masker.learn(manifests.iter().map(|manifest| &manifest.object));
        // A policy may have deleted a hook, and most never run.
        manifests.retain(|manifest| self.purpose == Purpose::Delete || !helm::is_hook(&manifest.object));
        let mut faults = Vec::new();
        let mut items = lookup::resolve(self.session, Discovery::new(self.session), manifests, &mut faults).await?;
        // If a CRD has been deleted, so have its objects.
        let is_deleted_crd = |fault: &Fault| {
            fault.field.as_deref() == Some("kind")
                && fault.object.as_ref().is_some_and(|object| is_custom_group(object.group()))
        };
        self.faults
            .extend(faults.into_iter().filter(|fault| self.purpose != Purpose::Delete || !is_deleted_crd(fault)));
        if let Some(fault) = lookup::find_live(self.session, &mut items).await?.pop() {
            return Err(Stop::Unknown(format!("the cluster cannot be read: {}", fault.message)));
        }
        for item in items {
            let reference = item.object().reference();
            if item.existing().is_none()
                && inventory.get(item.object()).is_some_and(|entry| entry.has_completed(item.object()))
            {
                self.found.done.push(reference.clone());
            } else if item.live.is_none() && self.purpose == Purpose::Wait {
                self.faults
                    .push(item.manifest.fault("", "not found in the cluster").with_hint("landfall apply creates it"));
            }
            self.found.objects.push((item.live.unwrap_or(Object::named(&reference)), item.resource));
        }
        Ok(())
    }

    async fn by_name(&mut self, kind: &str, name: &str) -> Result<(), Error> {
        if kind.is_empty() || matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
            self.faults
                .push(Fault::new(format!("{:?} is not a target", format!("{kind}/{name}"))).with_hint(TARGET_HINT));
            return Ok(());
        }
        let mut resource = match self.discovery.resolve_kind(kind).await? {
            Ok(resource) => resource,
            Err(known) => {
                let hint =
                    closest(kind, known.iter().map(String::as_str)).map(|meant| format!("did you mean {meant}?"));
                let hint = hint.unwrap_or_else(|| "kubectl api-resources lists the kinds that it serves".to_owned());
                self.faults.push(Fault::new(format!("the cluster has no kind {kind:?}")).with_hint(hint));
                return Ok(());
            }
        };
        let default_namespace = Some(self.session.api.namespace());
        let mut found = self.session.client.find(Request::object(&resource, default_namespace, name)).await?;
        // Different operators may use the same kind name.
        if found.is_none() && is_custom_group(resource.group()) {
            for namesake in self.discovery.kinds_with_same_name(kind, &resource).await? {
                let Ok(Some(object)) =
                    self.session.client.find(Request::object(&namesake, default_namespace, name)).await
                else {
                    continue;
                };
                if self.purpose == Purpose::Delete {
                    self.faults.push(ambiguity(kind, name, &resource, &namesake));
                    return Ok(());
                }
                (resource, found) = (self.discovery.with_crd(namesake).await?, Some(object));
                break;
            }
        }
        let namespace = default_namespace.filter(|_| resource.is_namespaced);
        let reference = ObjectRef::new(&resource.api_version, &resource.kind, namespace, name);
        self.found.named.insert(Identity::from(&reference));
        match found {
            None if self.purpose.needs_a_match() => {
                self.faults.push(self.not_found(&format!("{reference} was not found")))
            }
            object => self.found.objects.push((object.unwrap_or_else(|| Object::named(&reference)), resource)),
        }
        Ok(())
    }

    async fn by_release(&mut self, name: &str) -> Result<(), Stop> {
        let release_name = release::name(self.session, name).map_err(|fault| fault.with_hint(TARGET_HINT))?;
        let mut history = History::open(self.session, release_name, View::WithHelm).await?;
        let _ = history.settle_if_abandoned().await;
        // kubectl's form `delete job blog` must not be read as two releases, which would delete the release `blog`.
        if history.heads().next().is_none() && self.discovery.resolve_kind(name).await?.is_ok() {
            let fault = Fault::new(format!("{name:?} is a kind, and there is no release of that name"));
            self.faults
                .push(fault.with_hint(format!("write an object as {name}/NAME, or choose by label with -l alone")));
            return Ok(());
        } else if self.purpose == Purpose::Delete {
            self.found.releases.push(name.to_owned());
            return Ok(());
        }
        let Some(mut record) = history.read_latest().await? else {
            self.faults.push(history.not_found().with_hint(TARGET_HINT));
            return Ok(());
        };
        let is_restored = record.revision.restores.is_some() || history.is_reinstated();
        for job in record.manifests.extract_if(.., |object| is_restored && runs_once(object)) {
            self.session.events.note(format!(
                "{} is left out: a rollback has restored this revision, and did not run it",
                job.reference()
            ));
        }
        self.found.unjudged.extend(record.revision.is_unjudged.then(|| name.to_owned()));
        self.session.events.emit(Event::Revision(record.revision));
        self.by_manifests(record.manifests.into_iter().map(Manifest::generated).collect(), &record.inventory).await
    }

    /// Returns how many objects match.
    async fn by_labels(&mut self, selector: &str) -> Result<usize, Error> {
        let namespace = Some(self.session.api.namespace());
        let session = self.session;
        let list = |resource: Resource| async move {
            let request = Request::collection(&resource, namespace).with("labelSelector", selector);
            (session.client.list(&resource, request, Some).await, resource)
        };
        let kinds = judged_kinds(&mut self.discovery).await?;
        let mut matches = Vec::new();
        for (objects, resource) in
            futures::stream::iter(kinds).map(list).buffered(CONCURRENCY).collect::<Vec<_>>().await
        {
            match objects {
                Ok(objects) => matches.extend(objects.into_iter().map(|object| (object, resource.clone()))),
                Err(error) if error.code() == Some(400) => {
                    self.faults.push(
                        Fault::new(format!("{selector:?} is not a label selector: {error}"))
                            .with_hint("write it like app=web"),
                    );
                    return Ok(0);
                }
                Err(error) if error.refusal().is_some() && resource.kind != "Pod" => {
                    session.events.note(format!("{} are left out: {error}", resource.plural));
                }
                Err(error) => return Err(error),
            }
        }
        let count = matches.len();
        let mut seen: BTreeSet<Identity> = matches.iter().map(|(object, _)| Identity::from(object)).collect();
        while let Some((object, resource)) = matches.pop() {
            let Some(owner) = object.controller().filter(|_| is_part_of_a_workload(&object)) else {
                self.found.objects.push((object, self.discovery.with_crd(resource).await?));
                continue;
            };
            let text = |key| owner.key(key).text();
            let owner = ObjectRef::new(text("apiVersion"), text("kind"), namespace, text("name"));
            if seen.insert(Identity::from(&owner))
                && let Some(resource) = self.discovery.kind_of(&owner).await?
            {
                let object = session.client.find(Request::object(&resource, namespace, &owner.name)).await?;
                matches.extend(object.map(|object| (object, resource)));
            }
        }
        Ok(count)
    }

    fn not_found(&self, what: &str) -> Fault {
        let namespace = self.session.api.namespace();
        Fault::new(format!("{what} in the namespace {namespace:?}"))
            .with_hint("landfall status shows what is there; -n chooses the namespace")
    }
}

const TARGET_HINT: &str = "a target is KIND/NAME, like deployment/web, or the name of a release";

/// An ambiguous kind is never deleted: repeating the command would delete the other group's object.
fn ambiguity(word: &str, name: &str, first: &Resource, other: &Resource) -> Fault {
    let (first, group) = (first.group(), other.group());
    Fault::new(format!("{word:?} is a kind in more than one group, and {name:?} is in {group} but not in {first}"))
        .with_hint(format!("to delete it, write {}.{group}/{name}", other.plural))
}

/// The namespaced kinds whose objects have a state.
async fn judged_kinds(discovery: &mut Discovery) -> Result<Vec<Resource>, Error> {
    let has_rules =
        |group: &str| matches!(group, "" | "apps" | "autoscaling" | "batch" | "networking.k8s.io" | "policy");
    let mut kinds = discovery.preferred(|group| has_rules(group) || is_custom_group(group)).await?;
    kinds.retain(|kind| {
        kind.is_namespaced
            && (has_rule(kind.group(), &kind.kind) || is_custom_group(kind.group()) && kind.declares_status)
    });
    Ok(kinds)
}

/// The judged kinds, without the custom kinds that have no object in the namespace: a cluster may have hundreds.
pub(crate) async fn kinds_in_use(session: &Arc<Session>) -> Result<Vec<Resource>, Error> {
    let kinds = judged_kinds(&mut Discovery::new(session)).await?;
    let probe = |kind: Resource| async move {
        if !is_custom_group(kind.group()) {
            return Some(kind);
        }
        let request = Request::collection(&kind, Some(session.api.namespace())).with("limit", 1);
        let page = session
            .client
            .call_unless(request, |error| error.code() == Some(503))
            .await
            .and_then(|reply| reply.object());
        let kind = page.is_ok_and(|page| page.at("items").items().next().is_some()).then_some(kind)?;
        Some(Discovery::new(session).with_crd(kind.clone()).await.unwrap_or(kind))
    };
    let probed: Vec<Option<Resource>> = futures::stream::iter(kinds).map(probe).buffered(CONCURRENCY).collect().await;
    Ok(probed.into_iter().flatten().collect())
}
