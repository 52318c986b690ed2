//! Dry runs: what an object would become, or what the API would refuse, before anything is written.

use std::collections::HashSet;
use std::sync::Arc;

use landfall_core::check::{Refusal, is_about_immutability, is_already_allocated, schema_faults};
use landfall_core::fault::Fault;
use landfall_core::object::Object;
use landfall_core::plan::{Autoscalers, ForeignField, Wave, is_same_content, service};

use super::write::Write;
use super::{Item, Pass, merging};
use crate::api::{Error, Request};

/// Where an object is tried whose own namespace is not there yet. Every cluster has this one.
const STAND_IN_NAMESPACE: &str = "default";

pub(super) struct Rehearsal<'a> {
    pass: &'a Pass<'a>,
    items: &'a [Item],
    autoscalers: &'a Autoscalers,
    new_namespaces: HashSet<&'a str>,
    /// The definitions that the operation makes or changes, so that the cluster's word on their kinds is out of date.
    new_definitions: Vec<&'a Object>,
}

#[derive(Default)]
pub(super) struct Rehearsed {
    pub(super) faults: Vec<Fault>,
    /// The fields that cannot be changed in place.
    pub(super) immutable: Vec<Fault>,
    /// What the object would be, where the API could say.
    pub(super) result: Option<Object>,
    /// The stored object, where it has changed since the survey.
    pub(super) live: Option<Arc<Object>>,
    /// Other managers' fields that must go, since the API refuses them beside the file's.
    pub(super) removed: Vec<ForeignField>,
}

impl<'a> Rehearsal<'a> {
    pub(super) fn new(pass: &'a Pass<'a>, items: &'a [Item], autoscalers: &'a Autoscalers) -> Self {
        let is_new = |item: &&Item| match item.surviving() {
            None => true,
            Some(live) => item.object().is_definition() && !item.object().at("spec").is_part_of(live.at("spec")),
        };
        let new = items.iter().filter(|item| item.wave() == Wave::Foundations).filter(is_new).map(Item::object);
        let (new_definitions, new_namespaces): (Vec<&Object>, Vec<&Object>) =
            new.partition(|object| object.is_definition());
        Self {
            pass,
            items,
            autoscalers,
            new_namespaces: new_namespaces.into_iter().map(Object::name).collect(),
            new_definitions,
        }
    }

    pub(super) async fn one(&self, item: &Item) -> Result<Rehearsed, Error> {
        let (object, reference) = (item.object(), item.object().reference());
        if let Some(definition) = self.new_definitions.iter().find(|definition| definition.defines(&reference)) {
            return Ok(Rehearsed { faults: schema_faults(&item.manifest, definition), ..Rehearsed::default() });
        }
        if object.namespace().is_some_and(|namespace| self.new_namespaces.contains(namespace)) {
            return self.as_new(item, Some(STAND_IN_NAMESPACE)).await;
        }
        if item.live.is_some() && item.surviving().is_none() {
            return self.as_new(item, None).await;
        }
        let write = Write {
            session: self.pass.session,
            item,
            autoscalers: self.autoscalers,
            is_forced: self.pass.options.forces_conflicts,
        };
        let answer = match item.surviving() {
            Some(live) => match service::stays_headless(&item.manifest, live) {
                Some(fault) => return Ok(Rehearsed { immutable: vec![fault], ..self.as_new(item, None).await? }),
                None => merging::dry_run(&write, live).await,
            },
            None => write.dry_run().await.map(|result| (result, Vec::new())),
        };
        match answer {
            Ok((result, removed)) => {
                let unasked = removed.iter().filter(|field| !field.may_be_removed && !write.is_forced);
                let faults = unasked.map(|field| merging::conflict(&item.manifest, field)).collect();
                Ok(Rehearsed { faults, removed, ..self.accepted(item, result).await? })
            }
            Err(Error::Refused(refusal, _)) => self.refused(item, &refusal).await,
            Err(error) => Err(error),
        }
    }

    async fn accepted(&self, item: &Item, result: Object) -> Result<Rehearsed, Error> {
        let Some(mut live) = item.live.clone() else {
            return Ok(Rehearsed { result: Some(result), ..Rehearsed::default() });
        };
        // What a controller has written since the survey is no difference.
        if live.resource_version() != result.resource_version() && !is_same_content(&live, &result) {
            let request = Request::object(&item.resource, live.namespace(), live.name());
            live =
                self.pass.session.find(request).await?.filter(|fresh| fresh.uid() == live.uid()).map_or(live, Arc::new);
        }
        Ok(Rehearsed { result: Some(result), live: Some(live), ..Rehearsed::default() })
    }

    async fn refused(&self, item: &Item, refusal: &Refusal) -> Result<Rehearsed, Error> {
        let is_before = |other: &&Item| {
            (other.stage, other.wave()) < (item.stage, item.wave()) || other.wave() == Wave::Interceptors
        };
        if refusal.lacks_default_account()
            || self
                .items
                .iter()
                .filter(is_before)
                .any(|other| refusal.may_be_mended_by(other.object()) && may_mend(other))
        {
            return Ok(Rehearsed { result: None, ..self.as_new(item, None).await? });
        }
        let (immutable, mut faults): (Vec<Fault>, Vec<Fault>) = refusal
            .faults(&item.manifest)
            .into_iter()
            .partition(|fault| item.live.is_some() && is_about_immutability(&fault.message));
        if !immutable.is_empty() {
            return Ok(Rehearsed { immutable, ..self.as_new(item, None).await? });
        } else if refusal.missing_namespace().is_some() {
            faults.extend(self.as_new(item, Some(STAND_IN_NAMESPACE)).await?.faults);
        } else if refusal.is_schema_complaint() {
            let known: Vec<Option<u32>> = faults.iter().map(|fault| fault.line).collect();
            let is_more = |fault: &Fault| fault.message == "unknown field" && !known.contains(&fault.line);
            faults.extend(self.as_new(item, None).await?.faults.into_iter().filter(is_more));
        }
        Ok(Rehearsed { faults, ..Rehearsed::default() })
    }

    /// What the object is in itself, and what is wrong with it, found by a dry run of its creation.
    async fn as_new(&self, item: &Item, namespace: Option<&str>) -> Result<Rehearsed, Error> {
        let (mut object, name) = (item.object().clone(), item.object().name());
        if let Some(namespace) = namespace {
            object.set(&["metadata", "namespace"], namespace);
        }
        if item.live.is_some() {
            object.set(&["metadata", "name"], format!("x{}", self.pass.operation));
        }
        let request = Request::create(&item.resource, &object).dry_run().with("fieldValidation", "Warn");
        let mut rehearsed = Rehearsed::default();
        let warnings = match self.pass.session.call(request).await {
            Ok(reply) => {
                let mut result = reply.object()?;
                result.set(&["metadata", "name"], name);
                rehearsed.result = Some(result).filter(|_| namespace.is_none());
                reply.warnings
            }
            Err(Error::Refused(refusal, _)) => {
                rehearsed.faults = if refusal.is_about_content() { refusal.faults(&item.manifest) } else { Vec::new() };
                refusal.warnings
            }
            Err(error) => return Err(error),
        };
        // The object that it is to follow still holds its name, its address and its ports.
        let is_for_the_stand_in =
            |fault: &Fault| is_already_allocated(&fault.message) || fault.field.as_deref() == Some("metadata.name");
        rehearsed.faults.retain(|fault| item.live.is_none() || !is_for_the_stand_in(fault));
        rehearsed.faults.extend(warnings.iter().filter_map(|warning| Refusal::warning_fault(&item.manifest, warning)));
        Ok(rehearsed)
    }
}

/// An object that stays as it is mends nothing, unless it is a webhook's: then it is its workload that may.
fn may_mend(item: &Item) -> bool {
    let security = |object: &Object| object.label("pod-security.kubernetes.io/enforce").map(str::to_owned);
    let differs = |live: &Arc<Object>| {
        !item.object().at("spec").is_part_of(live.at("spec")) || security(item.object()) != security(live)
    };
    item.surviving().is_none_or(differs)
        || !matches!(item.object().kind(), "Namespace" | "ResourceQuota" | "LimitRange")
}
