//! Apps. Changing one is an apply of manifests that are generated from the release's latest revision.

mod credentials;
mod lookups;
mod options;
mod processes;
mod registry;

use std::sync::Arc;

use landfall_core::app::{self, App, Edit, Previous, view};
use landfall_core::fault::Fault;
use landfall_core::input::Manifest;
use landfall_core::job::is_job;
use landfall_core::object::Object;
use landfall_core::release::{Outcome, Record, Revision};
use landfall_core::resource::Resource;
use landfall_core::secrets::is_secret;
use landfall_runtime::api::{Error, Request};
use landfall_runtime::event::Event;
use landfall_runtime::session::{Session, Stop};

pub use self::options::{AppChange, AppDeploy};
pub(crate) use self::processes::list as list_processes;
use crate::apply::Strategy;
use crate::release::{self, History, Release};

/// The release's next revision.
pub(crate) struct Revised {
    pub(crate) manifests: Vec<Manifest>,
    pub(crate) strategy: Strategy,
    /// The app's Deployments as they are now.
    pub(crate) before: Vec<Object>,
    /// Empty unless the edit is a deploy.
    pub(crate) urls: Vec<String>,
}

pub(crate) async fn revise(
    session: &Arc<Session>,
    Release { history, latest }: &Release,
    edit: &Edit,
) -> Result<Revised, Stop> {
    let (name, latest, operation) = (&history.release.name, latest.as_ref(), session.id.as_str());
    let (mut app, before) = match latest {
        None if matches!(edit, Edit::Deploy(_)) => (App { name: name.clone(), ..App::default() }, Vec::new()),
        latest => read(session, name, latest).await?,
    };
    let image = match edit {
        Edit::Deploy(deploy) => registry::look_up(session, deploy, &app.settings).await?,
        _ => None,
    };
    // The last deploy could not read the registry, so only the pods can tell whether this is the same image.
    if let Some(image) = image.as_ref().filter(|_| latest.is_some() && app.settings.digest.is_none()) {
        app.record_running_digest(image, &pods(session, name).await?);
    }
    lookups::record_disk_sizes(session, &mut app).await?;
    let unchanged = app.clone();
    let changed = app.change(edit, image.as_ref(), operation)?;
    changed.notes.into_iter().for_each(|note| session.events.warn(note));
    let mut urls = Vec::new();
    if matches!(edit, Edit::Deploy(_)) {
        lookups::check_tls_secret(session, &app).await?;
        urls = lookups::urls(session, &app).await?;
    }
    if app.settings.release_run.as_deref() == Some(operation)
        && let Some(run) = failed_release_run(history, &app, &unchanged).await?
    {
        app.settings.release_run = Some(run);
    }
    // The release command runs on a deploy. Another edit runs it only to finish a deploy that did not land.
    let is_unfinished = match history.last_good() {
        _ if latest.is_none_or(|latest| has_succeeded(&latest.revision) || latest.revision.restores.is_some()) => false,
        Some(good) => App::of(name, &history.read(good).await?.manifests, &[])?
            .is_none_or(|good| good.settings.release_run != app.settings.release_run),
        None => true,
    };
    let is_releasing = matches!(edit, Edit::Deploy(_)) || is_unfinished && !matches!(edit, Edit::Stop);
    let manifest = |object| {
        if is_job(&object) && !is_releasing { Manifest::generated(object) } else { Manifest::composed(object) }
    };
    let objects = match latest {
        Some(Record { manifests, inventory, .. }) => {
            app.objects_after(&Previous { app: &unchanged, objects: manifests, inventory, live: &before })
        }
        None => app.objects(),
    };
    session.events.masker.learn(&objects);
    let (summary, overrides_autoscalers) = (Some(changed.summary), edit.sets_counts());
    let strategy = Strategy { summary, overrides_autoscalers, refuses_unowned: true, ..Strategy::default() };
    Ok(Revised { manifests: objects.into_iter().map(manifest).collect(), strategy, before, urls })
}

/// The release run ID of a failed attempt at the same deploy since `present`. A retry that reuses it gets the same Job,
/// which does not run again if it succeeded.
async fn failed_release_run(history: &History, wanted: &App, present: &App) -> Result<Option<String>, Stop> {
    let numbers: Vec<u32> = history.heads().rev().map(|head| head.number).collect();
    for number in numbers {
        let Record { revision, manifests, .. } = history.read(number).await?;
        let Some(app) = App::of(&wanted.name, &manifests, &[])? else { break };
        let has_failed = !has_succeeded(&revision);
        if has_failed && app.has_same_release(wanted) {
            return Ok(app.settings.release_run);
        } else if !has_failed && app.settings.release_run != present.settings.release_run {
            break;
        }
    }
    Ok(None)
}

/// Also true with `--no-wait`, which still waits for the release command.
fn has_succeeded(revision: &Revision) -> bool {
    revision.outcome == Some(Outcome::Succeeded)
}

/// Adapts an earlier revision's objects for a rollback, if they are an app's. The replica counts come from `before`, or
/// else from the live Deployments.
pub(crate) async fn prepare_rollback(
    session: &Session,
    objects: &mut [Object],
    latest: &Record,
    before: Option<&[Object]>,
) -> Result<(), Stop> {
    let live = match before {
        None if objects.iter().any(app::is_process) => deployments(session, &latest.revision.release).await?,
        before => before.unwrap_or_default().to_vec(),
    };
    Ok(app::adjust_for_rollback(&latest.revision.release, objects, &latest.manifests, &live)?)
}

/// The app as it is now, its Deployments, and its history.
async fn open(session: &Arc<Session>, name: &str) -> Result<(App, Vec<Object>, History), Stop> {
    let history = History::open(session, release::name(session, name)?, release::View::Plain).await?;
    let (app, live) = read(session, name, history.read_latest().await?.as_ref()).await?;
    Ok((app, live, history))
}

async fn read(session: &Arc<Session>, name: &str, latest: Option<&Record>) -> Result<(App, Vec<Object>), Stop> {
    let Some(latest) = latest else { return Err(not_found(session, name).await?.into()) };
    let live = deployments(session, name).await?;
    let config = latest.manifests.iter().find(|object| is_secret(object)).map(Object::name).unwrap_or(name);
    let kind = Resource::secrets();
    let secret = session.client.find(Request::object(&kind, Some(session.api.namespace()), config)).await?;
    let secret = secret.filter(|secret| secret.label(app::APP) == Some(name) && !secret.is_terminating());
    let app = App::of(name, &latest.manifests, &[live.clone(), Vec::from_iter(secret)].concat())?.ok_or_else(|| {
        Fault::new(format!("the release {name:?} is not an app: it was applied from manifests"))
            .with_hint("change it with landfall apply, or give the app another name")
    })?;
    Ok((app, live))
}

async fn not_found(session: &Session, name: &str) -> Result<Fault, Error> {
    let all = list_deployments(session, app::APP).await?;
    let names: std::collections::BTreeSet<&str> = all.iter().filter_map(|object| object.label(app::APP)).collect();
    let fault = Fault::new(format!("there is no app {name:?} in the namespace {:?}", session.api.namespace()));
    Ok(fault.with_hint(match names.is_empty() {
        true => "it has no app at all; landfall app deploy makes one, and -n chooses the namespace".to_owned(),
        false => format!("its apps are {}", landfall_core::wording::listed(names)),
    }))
}

async fn deployments(session: &Session, name: &str) -> Result<Vec<Object>, Error> {
    list_deployments(session, &app::selector(name)).await
}

async fn pods(session: &Session, name: &str) -> Result<Vec<Object>, Error> {
    let pods = list_labelled(session, Resource::pods(), &app::selector(name)).await;
    pods.or_else(|error| if error.code() == Some(403) { Ok(Vec::new()) } else { Err(error) })
}

async fn list_deployments(session: &Session, selector: &str) -> Result<Vec<Object>, Error> {
    Ok(list_labelled(session, Resource::deployments(), selector).await?.into_iter().filter(app::is_process).collect())
}

async fn list_labelled(session: &Session, kind: Resource, selector: &str) -> Result<Vec<Object>, Error> {
    let request = Request::collection(&kind, Some(session.api.namespace())).with("labelSelector", selector);
    session.client.list(&kind, request, Some).await
}

pub(crate) async fn show(session: Arc<Session>, name: String) -> Result<(), Stop> {
    emit(&session, open(&session, &name).await?.0).await
}

/// Reads the settings from the cluster and not from the records, which would cost a request for each app.
pub(crate) async fn list(session: Arc<Session>) -> Result<(), Stop> {
    let settings = list_labelled(&session, Resource::config_maps(), app::APP);
    let (settings, deployments) = futures::try_join!(settings, list_deployments(&session, app::APP))?;
    if settings.is_empty() {
        session.client.check_namespace(session.api.namespace()).await?;
    }
    for config_map in settings {
        let name = config_map.label(app::APP).unwrap_or_default().to_owned();
        let own: Vec<Object> = deployments.iter().filter(|it| it.label(app::APP) == Some(&name)).cloned().collect();
        match App::of(&name, &[config_map], &own) {
            Ok(Some(app)) => emit(&session, app).await?,
            Ok(None) => {}
            Err(fault) => session.events.warn(format!("{name} is left out: {fault}")),
        }
    }
    Ok(())
}

async fn emit(session: &Session, app: App) -> Result<(), Stop> {
    let urls = lookups::urls(session, &app).await?;
    session.events.emit(Event::App(Box::new(view::of_app(app, urls))));
    Ok(())
}
