//! Finding out what the cluster already has of the input.

use std::collections::BTreeSet;
use std::sync::Arc;

use landfall_core::input::Manifest;
use landfall_core::object::{Object, ObjectRef};
use landfall_core::plan::{Autoscalers, scales, would_change_replicas};
use landfall_core::resource::Resource;
use landfall_runtime::api::{Error, Request};
use landfall_runtime::discovery::Discovery;
use landfall_runtime::session::Session;
use serde_json::json;

use super::Item;
use crate::lookup::Resolved;

/// An item for each namespace that objects or the release's record go into, and that neither the cluster nor the input
/// has.
pub(super) async fn missing_namespaces(
    session: &Session,
    items: &[Resolved],
    home: Option<&str>,
) -> Result<Vec<Resolved>, Error> {
    let resource = Resource::namespaces();
    let mut names: BTreeSet<&str> = items.iter().filter_map(|item| item.object().namespace()).chain(home).collect();
    names.retain(|name| {
        !items.iter().any(|item| item.object().group_kind() == ("", "Namespace") && item.object().name() == *name)
    });
    let mut missing = Vec::new();
    for name in names {
        match session.client.find(Request::object(&resource, None, name)).await {
            Ok(Some(namespace)) if !namespace.is_terminating() => {}
            // Whoever may not read a namespace may not make it either, and the dry run shows whether it is there.
            Err(error) if error.code() == Some(403) => {}
            found => {
                found?;
                let object = Object(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
                missing.push(Resolved::new(Manifest::generated(object), resource.clone()));
            }
        }
    }
    Ok(missing)
}

/// The HorizontalPodAutoscalers of the input, and those in the namespaces where a replica count is at stake.
pub(super) async fn autoscalers(session: &Session, items: &[Item]) -> Result<Autoscalers, Error> {
    let resource = Resource::hpas();
    let at_stake =
        items.iter().filter(|item| item.surviving().is_some_and(|live| would_change_replicas(item.object(), live)));
    let namespaces: BTreeSet<&str> = at_stake.filter_map(|item| item.object().namespace()).collect();
    let own = items.iter().map(Item::object).filter(|object| object.kind() == resource.kind);
    let mut autoscalers = Autoscalers { objects: own.cloned().collect(), ..Autoscalers::default() };
    for namespace in namespaces {
        match session.client.list(&resource, Request::collection(&resource, Some(namespace)), Some).await {
            Err(error) if matches!(error.code(), Some(403 | 404)) => autoscalers.are_hidden = true,
            listed => autoscalers.objects.extend(listed?),
        }
    }
    Ok(autoscalers)
}

/// Says so where an autoscaler of the input has no target. Its controller would, but only after the wait is over.
pub(super) async fn note_missing_targets(session: &Arc<Session>, items: &[Item]) -> Result<(), Error> {
    let mut discovery = Discovery::new(session);
    for item in items.iter().filter(|item| item.step.is_some() && item.resource.kind == "HorizontalPodAutoscaler") {
        let text = |key| item.object().at("spec.scaleTargetRef").key(key).text();
        let target = ObjectRef::new(text("apiVersion"), text("kind"), item.object().namespace(), text("name"));
        if target.api_version.is_empty() || items.iter().any(|other| scales(item.object(), other.object())) {
            continue;
        }
        let found = match discovery.kind_in_any_version(&target).await? {
            Some(resource) => {
                session
                    .client
                    .find(Request::object(&resource, item.object().namespace(), &target.name).metadata_only())
                    .await
            }
            None => Ok(None),
        };
        if matches!(found, Ok(None)) {
            session.events.note(format!(
                "{}: warning: its target {target} is neither in the input nor in the cluster",
                item.object().reference()
            ));
        }
    }
    Ok(())
}
