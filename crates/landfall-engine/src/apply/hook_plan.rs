//! Which hooks an apply runs, and whether a chart's revision is a new one.

use landfall_core::fault::Fault;
use landfall_core::helm::{HookEvent, Occasion, hooks_for};
use landfall_core::input::Manifest;
use landfall_core::job::has_failed;
use landfall_core::object::Object;
use landfall_core::plan::{Plan, Wave, runs_once, unmark, with_difference};
use landfall_core::release::Outcome;
use landfall_core::resource::Resource;
use landfall_core::secrets::is_secret;
use landfall_runtime::api::{Error, Request};
use landfall_runtime::discovery::Discovery;

use super::{Item, Pass};
use crate::hooks;

pub(super) struct HookPlan {
    /// All of the revision's, for the record.
    pub(super) hooks: Vec<Manifest>,
    pub(super) occasion: Occasion,
    /// Those that may run.
    pub(super) runnable: Vec<Manifest>,
    /// Whether the hooks of that occasion run.
    pub(super) runs: bool,
    /// Whether there is a new revision even if no object changes.
    pub(super) needs_revision: bool,
}

impl HookPlan {
    /// As with objects, an input that changes nothing runs nothing. Adds the hooks to `plan`.
    pub(super) async fn new(
        pass: &Pass<'_>,
        hooks: Vec<Manifest>,
        items: &[Item],
        plan: &mut Plan,
        faults: &mut Vec<Fault>,
    ) -> Result<Self, Error> {
        let mut own = Self {
            occasion: occasion(pass, items),
            runnable: hooks.clone(),
            hooks,
            runs: false,
            needs_revision: false,
        };
        let mut is_new =
            !plan.is_empty() || pass.options.flags.reruns || own.occasion == Occasion::Install || own.differs(pass);
        if let Some(occasion) = own.failed_occasion(pass).await?.filter(|_| !is_new) {
            (own.occasion, is_new) = (occasion, true);
        }
        let has_hooks = !own.hooks_of(own.occasion).is_empty();
        own.runs = is_new && has_hooks && !pass.options.flags.skips_hooks;
        own.needs_revision = own.runs || is_new && pass.strategy.helm.is_some();
        if own.runs {
            own.spare_secrets_in_use(pass, items).await?;
            faults.extend(own.dry_run(pass, items).await?);
            let [before, after] = [HookEvent::Pre(own.occasion), HookEvent::Post(own.occasion)].map(|event| {
                Vec::from_iter(hooks::planned(&own.runnable, event).map(|change| {
                    let hook = own.hooks.iter().map(|hook| &hook.object).find(|hook| hook.reference() == change.object);
                    match hook.filter(|_| pass.options.review.shows_plan()) {
                        Some(hook) => with_difference(change, recorded(pass, hook).as_ref(), hook),
                        None => change,
                    }
                }))
            });
            plan.changes = [before, std::mem::take(&mut plan.changes), after].concat();
        }
        Ok(own)
    }

    /// The pre hooks and then the post hooks.
    fn hooks_of(&self, occasion: Occasion) -> Vec<Manifest> {
        let events = [HookEvent::Pre(occasion), HookEvent::Post(occasion)];
        events.into_iter().flat_map(|event| hooks_for(&self.hooks, event)).cloned().collect()
    }

    /// The objects of a failed install may have run for long, and encrypted data with a key that an install hook made.
    async fn spare_secrets_in_use(&mut self, pass: &Pass<'_>, items: &[Item]) -> Result<(), Error> {
        if self.occasion != Occasion::Install || pass.latest().is_none() || !exists(items) {
            return Ok(());
        }
        let upgrades = self.hooks_of(Occasion::Upgrade);
        for hook in self.hooks.iter().map(|hook| &hook.object).filter(|hook| is_secret(hook)).collect::<Vec<_>>() {
            let namespace = hook.namespace().unwrap_or(pass.session.api.namespace());
            let request = Request::object(&Resource::secrets(), Some(namespace), hook.name());
            if upgrades.iter().all(|other| other.object != *hook) && pass.session.client.find(request).await?.is_some()
            {
                pass.note(format!("{} stays as the failed install has made it", hook.reference()));
                self.runnable.retain(|other| other.object != *hook);
            }
        }
        Ok(())
    }

    /// Whether the latest revision has failed, or was made from another chart, other values or other hooks.
    fn differs(&self, pass: &Pass<'_>) -> bool {
        let Some(latest) = pass.latest() else { return false };
        latest.revision.outcome != Some(Outcome::Succeeded)
            || match &pass.strategy.helm {
                Some(helm) => latest.helm.as_ref().is_none_or(|old| !old.has_same_content(helm)),
                None => self
                    .hooks_of(self.occasion)
                    .iter()
                    .any(|hook| recorded(pass, &hook.object).as_ref() != Some(&hook.object)),
            }
    }

    /// Without a release, only a hook itself shows that it has failed.
    async fn failed_occasion(&self, pass: &Pass<'_>) -> Result<Option<Occasion>, Error> {
        let mut discovery = Discovery::new(pass.session);
        for occasion in [Occasion::Upgrade, Occasion::Install].into_iter().filter(|_| pass.release.is_none()) {
            let mut hooks = self.hooks_of(occasion);
            hooks.retain(|hook| runs_once(&hook.object));
            for Manifest { object: mut hook, .. } in hooks {
                let Some(resource) = hooks::resolve(pass.session, &mut discovery, &mut hook).await? else { continue };
                let live = pass.session.client.get(&resource, &hook).await?;
                if live.is_some_and(|live| has_failed(&live) || live.at("status.phase").text() == "Failed") {
                    return Ok(Some(occasion));
                }
            }
        }
        Ok(None)
    }

    /// Finds the hooks that are invalid. Whether the others are admitted may depend on the hooks before them.
    async fn dry_run(&self, pass: &Pass<'_>, items: &[Item]) -> Result<Vec<Fault>, Error> {
        let (mut discovery, mut faults) = (Discovery::new(pass.session), Vec::new());
        for mut hook in self.hooks_of(self.occasion) {
            let Some(resource) = hooks::resolve(pass.session, &mut discovery, &mut hook.object).await? else {
                let mut objects = items.iter().map(Item::object).chain(self.hooks.iter().map(|hook| &hook.object));
                let is_defined = objects.any(|crd| crd.defines(&hook.object.reference()));
                faults.extend((!is_defined).then(|| hook.fault("kind", "the cluster does not serve this kind")));
                continue;
            };
            let request = Request::create(&resource, &hook.object).dry_run().with("fieldValidation", "Strict");
            match pass.session.client.call(request.fail_if_webhook_down(true)).await {
                Err(Error::Refused(refusal, _)) if refusal.is_invalid_object() => faults.extend(refusal.faults(&hook)),
                Ok(_) | Err(Error::Refused(..)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(faults)
    }
}

/// Without a record to tell, the input counts as installed if any of its objects exists.
fn occasion(pass: &Pass<'_>, items: &[Item]) -> Occasion {
    let is_installed = match pass.release.as_ref().filter(|it| it.latest.is_some() || pass.strategy.helm.is_some()) {
        _ if pass.strategy.is_restore() => return Occasion::Rollback,
        Some(release) => release.history.is_installed(),
        None => exists(items),
    };
    if is_installed { Occasion::Upgrade } else { Occasion::Install }
}

/// The latest revision's version of a hook, in the form of the input.
fn recorded(pass: &Pass<'_>, hook: &Object) -> Option<Object> {
    let is_it = |old: &&Object| (old.group_kind(), old.name()) == (hook.group_kind(), hook.name());
    let mut old = pass.latest()?.hooks.iter().find(is_it)?.clone();
    unmark(&mut old);
    if !hook.at("metadata.labels").exists() && old.at("metadata.labels").entries().next().is_none() {
        old.remove(&["metadata", "labels"]);
    }
    if hook.namespace().is_none() {
        old.remove(&["metadata", "namespace"]);
    }
    Some(old)
}

fn exists(items: &[Item]) -> bool {
    items.iter().any(|item| item.wave() != Wave::Foundations && item.existing().is_some())
}
