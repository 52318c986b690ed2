//! `apply`, `rollback` and app changes. Each obtains manifests, applies them, and rolls back on failure.

mod delete_on_failure;
pub(crate) mod saved_plan;

use std::sync::Arc;

use futures::future::OptionFuture;
use futures::{FutureExt, TryFutureExt};
use landfall_core::app::Edit;
use landfall_core::fault::{Fault, Faults};
use landfall_core::helm::is_hook;
use landfall_core::input::Manifest;
use landfall_core::object::{Object, is_custom_group};
use landfall_core::release::{Outcome, SavedPlan, content_of_plan};
use landfall_core::wording::counted;
use landfall_runtime::discovery::Discovery;
use landfall_runtime::event::Verdict;
use landfall_runtime::session::{Session, Stop};

use crate::app::{self, Revised};
use crate::apply::{self, Execution, Pass, Planned, Strategy};
use crate::chart::{Chart, Renderer};
use crate::options::ApplyOptions;
use crate::release::{self, Release, View};
use crate::rollback;

/// Where the manifests come from.
pub(crate) enum Source {
    Manifests(Vec<Manifest>),
    Chart(Chart),
    Plan(SavedPlan),
    /// An earlier revision; by default the last good one.
    Revision(Option<u32>),
    /// The latest revision of an app, with this edit.
    App(Edit),
}

struct Deploy<'a> {
    pass: Pass<'a>,
    source: Source,
    renderer: Option<Renderer>,
    /// An app's Deployments before the edit, whose replica counts a rollback keeps.
    app_before: Option<Vec<Object>>,
    /// An app's URLs, if it is deployed.
    urls: Vec<String>,
    saved_plan: Option<SavedPlan>,
}

/// `faults` are those found while reading the source.
pub(crate) async fn run(session: Arc<Session>, source: Source, faults: Vec<Fault>, options: ApplyOptions) -> Verdict {
    session.set_timeout(options.wait.timeout);
    session.set_start_timeout(options.wait.start_timeout);
    let mut deploy = Deploy::new(&session, &options, source);
    if let Some(verdict) =
        deploy.fetch_chart().await.unwrap_or_else(|stop| Some(session.verdict(Err(stop), Vec::new())))
    {
        return verdict;
    }
    let execution = match deploy.prepare(faults).await {
        Ok(Some(execution)) => execution,
        not_started => {
            let mut verdict = session.verdict(not_started.map(drop), Vec::new());
            verdict.saved_plan = deploy.saved_plan.filter(|_| verdict.outcome == Outcome::Succeeded);
            return verdict;
        }
    };
    let Deploy { mut pass, source, renderer, app_before, urls, .. } = deploy;
    drop((source, renderer));
    let (mut verdict, mut effects) = execution.run(&mut pass).await;
    session.set_start_timeout(None);
    if verdict.outcome == Outcome::Succeeded {
        verdict.urls = urls;
    }
    if options.deletes_on_failure
        && matches!(verdict.outcome, Outcome::Failed | Outcome::TimedOut | Outcome::Interrupted)
    {
        delete_on_failure::run(&pass, std::mem::take(&mut effects.created), &mut verdict).await;
    }
    rollback::after_failure(pass, verdict, effects, app_before.as_deref()).await
}

impl<'a> Deploy<'a> {
    fn new(session: &'a Arc<Session>, options: &'a ApplyOptions, source: Source) -> Self {
        let pass = Pass { session, options, release: None, strategy: Strategy::default() };
        Self { pass, source, renderer: None, app_before: None, urls: Vec::new(), saved_plan: None }
    }

    /// Fetches a chart and writes its CRDs, which its templates may ask about. Returns the verdict if that fails.
    async fn fetch_chart(&mut self) -> Result<Option<Verdict>, Stop> {
        let (session, options, Source::Chart(chart)) = (self.pass.session, self.pass.options, &self.source) else {
            return Ok(None);
        };
        let missing = || Fault::new("a chart needs a release").with_hint("pass --release NAME");
        let name = release::name(session, options.flags.release.as_deref().ok_or_else(missing)?)?;
        let renderer = self.renderer.insert(session.with_timeout(Renderer::fetch(session, chart)).await?);
        if !renderer.has_crds() {
            return Ok(None);
        }
        let release = session.with_timeout(Release::open(session, name, View::WithHelm, Some(options))).await?;
        let crds = session.with_timeout(renderer.crds_to_write(&release, options.flags.adopts)).await?;
        if crds.is_empty() || options.review.is_dry_run {
            renderer.pending_crds = crds;
            return Ok(None);
        }
        let (count, wait) = (crds.len(), options.wait.clone());
        let options =
            ApplyOptions { wait, review: options.review, ..ApplyOptions::default() }.adopt(options.flags.adopts);
        let mut deploy = Deploy::new(session, &options, Source::Manifests(crds));
        let Some(execution) = deploy.prepare(Vec::new()).await? else { return Ok(None) };
        let (verdict, _) = execution.run(&mut deploy.pass).await;
        if verdict.outcome == Outcome::Succeeded {
            session
                .events
                .note(format!("wrote {} from the chart's crds/; no failure undoes that", counted(count, "object")));
        }
        Ok(Some(verdict).filter(|verdict| verdict.outcome != Outcome::Succeeded))
    }

    /// Everything before the first write. Returns `None` for a dry run.
    async fn prepare(&mut self, known_faults: Vec<Fault>) -> Result<Option<Execution>, Stop> {
        let session = self.pass.session;
        if let Source::App(edit) = &self.source {
            Faults::check(edit.faults())?;
        }
        // Plan without the Lease, so that a plan that is refused or changes nothing causes no write at all.
        loop {
            let mut faults = known_faults.clone();
            let planned = session.with_timeout(self.plan(&mut faults)).await;
            // Faults in the files are more useful than an error about an unreachable cluster.
            Faults::check(faults)?;
            let planned = planned?;
            if let Source::Plan(plan) = &self.source {
                saved_plan::check(&self.pass, plan, &planned)?;
            }
            if !self.pass.options.review.confirm(session, &planned.plan).await? {
                return Ok(None);
            }
            let mut execution = session.with_timeout(Execution::watch(&self.pass, planned)).await?;
            if session.with_timeout(execution.lock(&mut self.pass)).await? {
                return Ok(Some(execution));
            }
        }
    }

    async fn plan(&mut self, faults: &mut Vec<Fault>) -> Result<Planned, Stop> {
        let (session, options) = (self.pass.session, self.pass.options);
        let name = options
            .flags
            .release
            .as_deref()
            .and_then(|name| release::name(session, name).map_err(|fault| faults.push(fault)).ok());
        // Helm does not render while a revision is pending, so even a dry run of a chart waits.
        let waits = (faults.is_empty() && (!options.review.is_dry_run || self.renderer.is_some())).then_some(options);
        let view = match &self.source {
            Source::Chart(_) | Source::Revision(_) => View::WithHelm,
            Source::Plan(plan) if content_of_plan(plan).helm.is_some() => View::WithHelm,
            _ => View::Plain,
        };
        let known = if let Source::Manifests(manifests) = &self.source { manifests.as_slice() } else { &[] };
        session.events.masker.learn(known.iter().map(|manifest| &manifest.object));
        // Run concurrently to save a round trip. Only built-in kinds are discovered this early, since CRDs may change
        // during the wait for the Lease.
        let built_in = known.iter().map(|manifest| &manifest.object).filter(|object| !is_custom_group(object.group()));
        let mut discovery = Discovery::new(session);
        let learn = discovery.learn(built_in.map(|object| object.api_version().to_owned()).collect()).err_into();
        let open =
            OptionFuture::from(name.map(|name| Release::open(session, name, view, waits))).map(Option::transpose);
        (self.pass.release, ()) = futures::try_join!(open, learn)?;
        let manifests;
        (manifests, self.pass.strategy) = match (&self.source, &self.pass.release) {
            (Source::Manifests(manifests), _) => (manifests.clone(), Strategy::default()),
            (Source::Chart(_), Some(release)) if let Some(renderer) = &self.renderer => {
                let (helm, manifests) = renderer.render(release, faults).await?;
                let hooks = manifests.iter().map(|it| &it.object).filter(|it| is_hook(it)).map(Object::reference);
                let provided = hooks.chain(renderer.crds.iter().cloned()).collect();
                (manifests, Strategy { helm: Some(helm), provided, refuses_unowned: true, ..Strategy::default() })
            }
            (Source::Plan(plan), _) => saved_plan::input(&self.pass, plan)?,
            (Source::Revision(wanted), Some(release)) => rollback::to_revision(session, release, *wanted).await?,
            (Source::App(edit), Some(release)) => {
                let Revised { manifests, strategy, before, urls } = app::revise(session, release, edit).await?;
                (self.app_before, self.urls) = (Some(before), urls);
                (manifests, strategy)
            }
            _ => Default::default(),
        };
        let input = options.saves_plan.then(|| manifests.iter().map(|it| it.object.clone()).collect());
        let planned = apply::plan(&self.pass, discovery, manifests, faults).await?;
        if let Some(input) = input {
            self.saved_plan = Some(saved_plan::save(&self.pass, input, &planned).await?);
        }
        Ok(planned)
    }
}
