//! Writing one object: the takeover of its fields, and then its server-side apply.

use std::collections::BTreeSet;

use landfall_core::check::Conflict;
use landfall_core::object::Object;
use landfall_core::plan::{
    Autoscalers, ForeignField, Takeover, applied, is_earlier_tool, is_scalable, leave_replicas_to_autoscaler,
    may_override, predict, scales, service,
};
use landfall_runtime::api::{Error, Reply, Request};
use landfall_runtime::write;
use serde_json::{Value, json};

use super::{Item, Pass};

const MAX_CONFLICT_RETRIES: usize = 8;
const REPLICAS: &str = ".spec.replicas";

pub(super) struct Write<'a> {
    pass: &'a Pass<'a>,
    pub(super) item: &'a Item,
    autoscalers: &'a Autoscalers,
    /// See [`Request::fail_if_webhook_down`].
    pub(super) fails_if_webhook_down: bool,
}

impl<'a> Write<'a> {
    pub(super) fn new(pass: &'a Pass<'a>, item: &'a Item, autoscalers: &'a Autoscalers) -> Self {
        Self { pass, item, autoscalers, fails_if_webhook_down: false }
    }

    pub(super) fn is_forced(&self) -> bool {
        self.pass.options.flags.forces_conflicts
    }

    /// What the object would be after the write.
    pub(super) async fn dry_run(&self) -> Result<Object, Error> {
        self.attempts(true).await
    }

    /// As [`Self::dry_run`], after a takeover. A dry run cannot patch and then apply, so the apply is computed here,
    /// and the API server validates and defaults the result. `merged` is the plain dry run's result, if any.
    pub(super) async fn dry_run_with_takeover(
        &self,
        live: &Object,
        merged: Option<Object>,
        also: &[ForeignField],
    ) -> Result<Object, Error> {
        let desired = self.desired(Some(live), true);
        let predicted = predict(&Takeover::after(&desired, live, also), &desired, merged.clone());
        if merged.as_ref() == Some(&predicted) {
            return Ok(predicted);
        }
        let is_content = |key: &&str| !matches!(*key, "metadata" | "status");
        let keys = [live, &predicted].into_iter().flat_map(|object| object.root().entries()).map(|(key, _)| key);
        let paths = keys.filter(is_content).map(|key| format!("/{}", key.replace('~', "~0").replace('/', "~1")));
        let metadata = ["labels", "annotations", "finalizers", "ownerReferences"].map(|key| format!("/metadata/{key}"));
        let steps: Value = (paths.chain(metadata).collect::<BTreeSet<String>>().iter())
            .filter(|path| predicted.json().pointer(path) != live.json().pointer(path))
            .map(|path| json!({"op": "add", "path": path, "value": predicted.json().pointer(path)}))
            .collect();
        self.pass.session.client.call(Request::patch(&self.item.resource, live, &steps).dry_run()).await?.object()
    }

    /// Writes the object, and returns it as it is stored.
    pub(super) async fn commit(&self) -> Result<Object, Error> {
        let stored = self.attempts(false).await?;
        self.mark_previous_run(&stored).await?;
        Ok(stored)
    }

    /// Without this mark, a repeated apply would mistake the previous run's result for that of this change.
    async fn mark_previous_run(&self, stored: &Object) -> Result<(), Error> {
        let generation = |object: &Object| object.at("metadata.generation").int();
        let is_changed = self.item.existing().is_some_and(|live| generation(live) < generation(stored));
        let resource = &self.item.resource;
        let rule =
            self.pass.rules().find(stored.group_kind(), resource.rule.as_ref()).ok().flatten().filter(|_| is_changed);
        if let Some((key, mark)) = rule.and_then(|rule| rule.previous_run_annotation(stored)) {
            let patch = json!({"metadata": {"annotations": {key: mark}}});
            let request = Request::merge(resource, stored, &patch).managed_by("run-marker.landfall.dev");
            self.pass.session.client.find(request).await?;
        }
        Ok(())
    }

    async fn attempts(&self, is_dry_run: bool) -> Result<Object, Error> {
        let object = self.item.object();
        let mut live = self.item.existing().filter(|_| !self.item.is_recreated()).cloned();
        // The pending-restart label was added after the lookup. Taking it over makes this write remove it.
        if live.is_some() && self.item.restart.is_some() && !is_dry_run {
            live = self.read().await?;
        }
        let mut retries = 0;
        loop {
            let error = match self.attempt(live.as_ref(), is_dry_run).await {
                Ok(reply) => {
                    for warning in &reply.warnings {
                        self.pass.warn(format!("{}: warning: {warning}", object.reference()));
                    }
                    return reply.object();
                }
                Err(error) => error,
            };
            // An HPA may have changed the replicas since the lookup, and any change makes a takeover conflict.
            let conflicts = error.refusal().map(|refusal| refusal.conflicts()).unwrap_or_default();
            let may_be_a_race = conflicts.iter().all(|conflict| conflict.field == REPLICAS && retries == 0);
            if error.code() != Some(409)
                || !may_be_a_race
                || retries == MAX_CONFLICT_RETRIES
                || !conflicts.is_empty() && !live.as_ref().is_some_and(is_scalable)
            {
                return Err(error);
            }
            retries += 1;
            live = self.read().await?;
        }
    }

    async fn read(&self) -> Result<Option<Object>, Error> {
        self.pass.session.client.get(&self.item.resource, self.item.object()).await
    }

    fn desired(&self, live: Option<&Object>, is_dry_run: bool) -> Object {
        let mut desired = self.item.object().clone();
        if let Some(live) = live {
            if let Some(note) = leave_replicas_to_autoscaler(&mut desired, live, self.autoscalers, self.is_forced()) {
                self.pass.note(note);
            }
            service::reset_ip_families(&mut desired, live);
        }
        // A restored original keeps the record of its last apply that it had, if any.
        if self.item.is_recorded || self.item.manifest.is_new_input() {
            match live.filter(|_| is_dry_run) {
                Some(live) => applied::keep(&mut desired, live),
                None => applied::record(&mut desired, self.item.object()),
            }
        }
        desired
    }

    async fn attempt(&self, live: Option<&Object>, is_dry_run: bool) -> Result<Reply, Error> {
        let desired = self.desired(live, is_dry_run);
        let also = self.item.takeover.as_deref().or(self.item.restart.map(|_| [].as_slice())).filter(|_| !is_dry_run);
        if let Some((live, also)) = live.zip(also)
            && let Some(takeover) = Takeover::of(&desired, live, also)
        {
            let request = Request::patch(&self.item.resource, live, &takeover.patch(live));
            self.pass.session.client.call(request.fail_if_webhook_down(self.fails_if_webhook_down)).await?;
        }
        let request = |is_forced| {
            let request = Request::apply(&self.item.resource, &desired, is_forced);
            if is_dry_run { request.dry_run() } else { request }.fail_if_webhook_down(self.fails_if_webhook_down)
        };
        let loses_hpa = self.autoscalers.leaving.iter().any(|autoscaler| scales(autoscaler, &desired));
        // Helm 3 overwrites what others have set, and charts rely on that for fields which a hook patches.
        let is_as_in_helm_3 = self.pass.strategy.helm.as_ref().is_some_and(|helm| !helm.is_applied_server_side());
        let overrides = |conflict: &Conflict| {
            may_override(&conflict.manager)
                || live.is_some_and(|live| is_earlier_tool(live, &conflict.manager))
                || if conflict.field == REPLICAS { loses_hpa } else { is_as_in_helm_3 }
        };
        write::apply(&self.pass.session.client, request, self.is_forced(), overrides).await
    }
}
