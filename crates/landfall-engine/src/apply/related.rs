//! Looking up objects that the input depends on: namespaces and HPAs.

use std::collections::BTreeSet;

use landfall_core::input::Manifest;
use landfall_core::object::Object;
use landfall_core::plan::{Autoscalers, would_change_replicas};
use landfall_core::resource::Resource;
use landfall_runtime::api::{Error, Request};
use landfall_runtime::session::Session;
use serde_json::json;

use super::Item;
use crate::lookup::Resolved;

/// The namespaces that the objects or the release's record need, and that neither the cluster nor the input has.
pub(super) async fn missing_namespaces(
    session: &Session,
    items: &[Resolved],
    release_namespace: Option<&str>,
) -> Result<Vec<Resolved>, Error> {
    let resource = Resource::namespaces();
    let mut names: BTreeSet<&str> =
        items.iter().filter_map(|item| item.object().namespace()).chain(release_namespace).collect();
    names.retain(|name| {
        !items.iter().any(|item| item.object().group_kind() == ("", "Namespace") && item.object().name() == *name)
    });
    let mut missing = Vec::new();
    for name in names {
        match session.client.find(Request::object(&resource, None, name)).await {
            Ok(Some(namespace)) if !namespace.is_terminating() => {}
            // A user who cannot get a namespace cannot create it either, and the dry run shows whether it exists.
            Err(error) if error.code() == Some(403) => {}
            found => {
                found?;
                let object = Object::new(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
                missing.push(Resolved::new(Manifest::generated(object), resource.clone()));
            }
        }
    }
    Ok(missing)
}

/// The HPAs of the input, and those in the namespaces where a replica count would change.
pub(super) async fn autoscalers(session: &Session, items: &[Item]) -> Result<Autoscalers, Error> {
    let resource = Resource::hpas();
    let scaled =
        items.iter().filter(|item| item.existing().is_some_and(|live| would_change_replicas(item.object(), live)));
    let namespaces: BTreeSet<&str> = scaled.filter_map(|item| item.object().namespace()).collect();
    let own = items.iter().map(Item::object).filter(|object| object.kind() == resource.kind);
    let mut autoscalers = Autoscalers { objects: own.cloned().collect(), ..Autoscalers::default() };
    for namespace in namespaces {
        match session.client.list(&resource, Request::collection(&resource, Some(namespace)), Some).await {
            Err(error) if matches!(error.code(), Some(403 | 404)) => autoscalers.are_unlisted = true,
            listed => autoscalers.objects.extend(listed?),
        }
    }
    Ok(autoscalers)
}
