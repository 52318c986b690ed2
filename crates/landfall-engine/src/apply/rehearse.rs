//! Dry runs: finding what the API would refuse, before anything is written.

use std::collections::HashSet;

use futures::StreamExt;
use landfall_core::check::{Refusal, is_about_immutability, schema_faults};
use landfall_core::fault::Fault;
use landfall_core::object::Object;
use landfall_core::plan::{Wave, groundwork};

use super::Item;
use super::write::Write;
use crate::ApplyOptions;
use crate::api::{Error, Request};
use crate::session::{CONCURRENCY, Session};

/// Where an object is tried whose own namespace is not there yet. Every cluster has this one.
const STAND_IN_NAMESPACE: &str = "default";

struct Rehearsal<'a> {
    session: &'a Session,
    items: &'a [Item],
    autoscalers: &'a [Object],
    options: &'a ApplyOptions,
    new_namespaces: HashSet<&'a str>,
    /// The definitions that the operation makes or changes, so that the cluster's word on their kinds is out of date.
    new_definitions: Vec<&'a Object>,
}

/// The faults that the API finds in `items`.
pub(super) async fn all(
    session: &Session,
    items: &[Item],
    autoscalers: &[Object],
    options: &ApplyOptions,
) -> Result<Vec<Fault>, Error> {
    let is_new =
        |item: &&Item| item.surviving().is_none_or(|live| !item.object().at("spec").is_part_of(live.at("spec")));
    let new = items.iter().filter(|item| Wave::of(item.object()) == Wave::Foundations).filter(is_new).map(Item::object);
    let (new_definitions, new_namespaces): (Vec<&Object>, Vec<&Object>) =
        new.partition(|object| object.is_definition());
    let new_namespaces = new_namespaces.into_iter().map(Object::name).collect();
    let rehearsal = &Rehearsal { session, items, autoscalers, options, new_namespaces, new_definitions };

    let mut results =
        futures::stream::iter(0..items.len()).map(|index| rehearsal.one(&items[index])).buffered(CONCURRENCY);
    let (mut faults, mut shared) = (Vec::new(), HashSet::new());
    while let Some(found) = results.next().await {
        // A namespace that is missing is one fault, however many objects are in it.
        let is_news = |fault: &Fault| {
            fault.field.as_deref() != Some("metadata.namespace") || shared.insert(fault.message.clone())
        };
        faults.extend(found?.into_iter().filter(is_news));
    }
    Ok(faults)
}

impl Rehearsal<'_> {
    async fn one(&self, item: &Item) -> Result<Vec<Fault>, Error> {
        let (object, reference) = (item.object(), item.object().reference());
        if let Some(definition) = self.new_definitions.iter().find(|definition| definition.defines(&reference)) {
            return Ok(schema_faults(&item.manifest, definition));
        }
        if object.namespace().is_some_and(|namespace| self.new_namespaces.contains(namespace)) {
            return self.as_new(item, Some(STAND_IN_NAMESPACE)).await;
        }
        if item.live.is_some() && item.surviving().is_none() {
            return self.as_new(item, None).await;
        }
        let write = Write {
            session: self.session,
            item,
            autoscalers: self.autoscalers,
            is_forced: self.options.forces_conflicts,
        };
        let refusal = match write.dry_run().await {
            Ok(_) => return Ok(Vec::new()),
            Err(Error::Refused(refusal, _)) if refusal.code != 401 => refusal,
            Err(error) => return Err(error),
        };
        let earlier = self.items.iter().map(Item::object).filter(|other| Wave::of(other) < Wave::of(object));
        let webhooks = self.items.iter().map(Item::object).filter(|other| Wave::of(other) == Wave::Interceptors);
        if refusal.lacks_default_account() || earlier.chain(webhooks).any(|other| refusal.may_be_mended_by(other)) {
            return self.as_new(item, None).await;
        }
        let mut faults = refusal.faults(&item.manifest);
        if refusal.missing_namespace().is_some() {
            faults.extend(self.as_new(item, Some(STAND_IN_NAMESPACE)).await?);
        } else if refusal.is_schema_complaint() {
            let more = self.as_new(item, None).await?;
            let known: Vec<Option<u32>> = faults.iter().map(|fault| fault.line).collect();
            let is_more = |fault: &Fault| fault.message == "unknown field" && !known.contains(&fault.line);
            faults.extend(more.into_iter().filter(is_more));
        } else if refusal.code == 422 && item.live.as_ref().is_some_and(|live| groundwork(object, live).is_some()) {
            // The dry run has merged in fields that the groundwork will have removed by the time of the real write.
            faults.retain(|fault| is_about_immutability(&fault.message));
            faults.extend(self.as_new(item, None).await?);
        }
        Ok(faults)
    }

    /// What is wrong with the object in itself, found by a dry run of its creation.
    async fn as_new(&self, item: &Item, namespace: Option<&str>) -> Result<Vec<Fault>, Error> {
        let mut object = item.object().clone();
        if let Some(namespace) = namespace {
            object.set(&["metadata", "namespace"], namespace);
        }
        let request = Request::create(&item.resource, &object).dry_run().with("fieldValidation", "Warn");
        let (warnings, mut faults) = match self.session.call(request).await {
            Ok(reply) => (reply.warnings, Vec::new()),
            Err(Error::Refused(refusal, _)) => {
                let faults = if refusal.is_about_content() { refusal.faults(&item.manifest) } else { Vec::new() };
                (refusal.warnings, faults)
            }
            Err(error) => return Err(error),
        };
        // The object that it is to follow still holds its address and its ports.
        faults.retain(|fault| item.live.is_none() || !fault.message.contains("already allocated"));
        faults.extend(warnings.iter().filter_map(|warning| Refusal::warning_fault(&item.manifest, warning)));
        Ok(faults)
    }
}
