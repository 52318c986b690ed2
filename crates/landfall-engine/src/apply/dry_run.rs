//! Dry runs: what an object would become, or what the API would refuse, before anything is written.

use std::collections::HashSet;

use landfall_core::check::{Refusal, is_already_allocated, is_immutable_field_error, is_unknown_field, schema_faults};
use landfall_core::fault::Fault;
use landfall_core::object::Object;
use landfall_core::plan::{Autoscalers, ForeignField, Wave, is_same_content, service};
use landfall_runtime::api::{Error, Request};

use super::write::Write;
use super::{Item, Pass, takeover};

/// Used for the dry run of an object whose namespace does not exist yet. Every cluster has it.
const FALLBACK_NAMESPACE: &str = "default";

pub(super) struct DryRun<'a> {
    pass: &'a Pass<'a>,
    items: &'a [Item],
    autoscalers: &'a Autoscalers,
    new_namespaces: HashSet<&'a str>,
    /// Whether the input has webhooks. If one of those is down, this apply may be what brings it up.
    has_webhooks: bool,
    /// The CRDs that the operation creates or changes. A dry run of their kinds would use an outdated schema.
    new_crds: Vec<&'a Object>,
}

#[derive(Default)]
pub(super) struct DryRunResult {
    pub(super) faults: Vec<Fault>,
    /// The fields that cannot be changed in place.
    pub(super) immutable: Vec<Fault>,
    /// The resulting object, if the dry run returned one.
    pub(super) result: Option<Object>,
    /// The live object, read again if it has changed since the lookup.
    pub(super) live: Option<Object>,
    /// Other managers' fields that must be removed, since they are invalid together with the file's.
    pub(super) removed: Vec<ForeignField>,
}

impl<'a> DryRun<'a> {
    pub(super) fn new(pass: &'a Pass<'a>, items: &'a [Item], autoscalers: &'a Autoscalers) -> Self {
        let is_new = |item: &&Item| match item.existing() {
            None => true,
            Some(live) => item.object().is_crd() && !item.object().at("spec").is_part_of(live.at("spec")),
        };
        let new = items.iter().filter(|item| item.wave() == Wave::Foundations).filter(is_new).map(Item::object);
        let (new_crds, new_namespaces): (Vec<&Object>, Vec<&Object>) = new.partition(|object| object.is_crd());
        Self {
            pass,
            items,
            autoscalers,
            has_webhooks: items.iter().any(|item| item.wave() == Wave::Interceptors),
            new_namespaces: new_namespaces.into_iter().map(Object::name).collect(),
            new_crds,
        }
    }

    pub(super) async fn one(&self, item: &Item) -> Result<DryRunResult, Error> {
        let (object, reference) = (item.object(), item.object().reference());
        if let Some(crd) = self.new_crds.iter().find(|crd| crd.defines(&reference)) {
            return Ok(DryRunResult { faults: schema_faults(&item.manifest, crd), ..DryRunResult::default() });
        }
        let is_hook =
            |name: &str| self.pass.strategy.provided.iter().any(|it| it.kind == "Namespace" && it.name == name);
        if object
            .namespace()
            .is_some_and(|name| self.new_namespaces.contains(name) || item.live.is_none() && is_hook(name))
        {
            return self.as_new(item, Some(FALLBACK_NAMESPACE)).await;
        }
        if item.live.is_some() && item.existing().is_none() {
            return self.as_new(item, None).await;
        }
        let mut write = Write::new(self.pass, item, self.autoscalers);
        write.fails_if_webhook_down = self.has_webhooks;
        let answer = match item.existing() {
            Some(live) => match service::stays_headless(&item.manifest, live) {
                Some(fault) => return Ok(DryRunResult { immutable: vec![fault], ..self.as_new(item, None).await? }),
                None => takeover::dry_run(&write, live).await,
            },
            None => write.dry_run().await.map(|result| (result, Vec::new())),
        };
        match answer {
            Ok((result, removed)) => {
                let conflicting = removed.iter().filter(|field| !field.may_be_removed && !write.is_forced());
                let faults = conflicting.map(|field| takeover::conflict(&item.manifest, field)).collect();
                Ok(DryRunResult { faults, removed, ..self.accepted(item, result).await? })
            }
            Err(Error::Refused(refusal, _)) => self.refused(item, &refusal).await,
            Err(error) => Err(error),
        }
    }

    async fn accepted(&self, item: &Item, result: Object) -> Result<DryRunResult, Error> {
        let Some(mut live) = item.live.clone() else {
            return Ok(DryRunResult { result: Some(result), ..DryRunResult::default() });
        };
        // What a controller has written since the lookup must not show up in the diff.
        if live.resource_version() != result.resource_version() && !is_same_content(&live, &result) {
            let fresh = self.pass.session.client.get(&item.resource, &live).await?;
            live = fresh.filter(|fresh| fresh.uid() == live.uid()).unwrap_or(live);
        }
        Ok(DryRunResult { result: Some(result), live: Some(live), ..DryRunResult::default() })
    }

    async fn refused(&self, item: &Item, refusal: &Refusal) -> Result<DryRunResult, Error> {
        let is_before = |other: &&Item| {
            (other.stage, other.wave()) < (item.stage, item.wave()) || other.wave() == Wave::Interceptors
        };
        if refusal.lacks_default_service_account()
            || self
                .items
                .iter()
                .filter(is_before)
                .any(|other| refusal.may_be_fixed_by(other.object()) && may_fix_refusal(other))
        {
            return Ok(DryRunResult { result: None, ..self.as_new(item, None).await? });
        }
        let (immutable, mut faults): (Vec<Fault>, Vec<Fault>) = refusal
            .faults(&item.manifest)
            .into_iter()
            .partition(|fault| item.live.is_some() && is_immutable_field_error(&fault.message));
        if !immutable.is_empty() {
            return Ok(DryRunResult { immutable, ..self.as_new(item, None).await? });
        } else if refusal.missing_namespace().is_some() {
            faults.extend(self.as_new(item, Some(FALLBACK_NAMESPACE)).await?.faults);
        } else if refusal.is_schema_error() {
            let known: Vec<Option<u32>> = faults.iter().map(|fault| fault.line).collect();
            let is_more = |fault: &Fault| is_unknown_field(fault) && !known.contains(&fault.line);
            faults.extend(self.as_new(item, None).await?.faults.into_iter().filter(is_more));
        }
        Ok(DryRunResult { faults, ..DryRunResult::default() })
    }

    /// Validates the object independently of the live one, by a dry run of its creation.
    async fn as_new(&self, item: &Item, namespace: Option<&str>) -> Result<DryRunResult, Error> {
        let (mut object, name) = (item.object().clone(), item.object().name());
        if let Some(namespace) = namespace {
            object.set(&["metadata", "namespace"], namespace);
        }
        if item.live.is_some() {
            object.set(&["metadata", "name"], format!("x{}", self.pass.session.id));
        }
        let request = Request::create(&item.resource, &object).dry_run().with("fieldValidation", "Warn");
        let mut checked = DryRunResult::default();
        let warnings = match self.pass.session.client.call(request.fail_if_webhook_down(true)).await {
            Ok(reply) => {
                let mut result = reply.object()?;
                result.set(&["metadata", "name"], name);
                checked.result = Some(result).filter(|_| namespace.is_none());
                reply.warnings
            }
            Err(Error::Refused(refusal, _)) => {
                checked.faults = if refusal.is_invalid_object() { refusal.faults(&item.manifest) } else { Vec::new() };
                refusal.warnings
            }
            Err(error) => return Err(error),
        };
        // The live object still holds the name, the IP address and the node ports.
        let clashes_with_live =
            |fault: &Fault| is_already_allocated(&fault.message) || fault.field.as_deref() == Some("metadata.name");
        checked.faults.retain(|fault| item.live.is_none() || !clashes_with_live(fault));
        checked.faults.extend(warnings.iter().filter_map(|warning| Refusal::warning_fault(&item.manifest, warning)));
        Ok(checked)
    }
}

/// Whether applying this could lift a dry run's refusal. An unchanged Namespace, ResourceQuota or LimitRange cannot.
fn may_fix_refusal(item: &Item) -> bool {
    let security = |object: &Object| object.label("pod-security.kubernetes.io/enforce").map(str::to_owned);
    let differs = |live: &Object| {
        !item.object().at("spec").is_part_of(live.at("spec")) || security(item.object()) != security(live)
    };
    item.existing().is_none_or(differs) || !matches!(item.object().kind(), "Namespace" | "ResourceQuota" | "LimitRange")
}
