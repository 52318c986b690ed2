//! Apps. A change to one is an apply whose manifests are made from the release's latest revision.

mod credentials;
mod options;
mod processes;
mod registry;
mod view;

use std::sync::Arc;

use landfall_core::app::{self, App, Change, Previous};
use landfall_core::check::Resource;
use landfall_core::fault::Fault;
use landfall_core::input::Manifest;
use landfall_core::object::Object;
use landfall_core::plan::is_job;
use landfall_core::release::{Outcome, Record, Revision};
use landfall_core::secrets::is_secret;

pub use self::options::{AppChange, AppDeploy};
pub use self::processes::Process;
pub(crate) use self::processes::list as list_processes;
pub(crate) use self::view::show;
pub use self::view::{AppView, ProcessType};
use crate::api::{Error, Request};
use crate::release::{self, History};
use crate::session::{Session, Stop};

/// What an apply needs to know of the change to an app that it carries out.
pub(crate) struct Changing {
    pub(crate) summary: String,
    pub(crate) sets_counts: bool,
    /// The Deployments before the change.
    pub(crate) before: Vec<Object>,
}

/// The manifests of the revision that follows `latest`.
pub(crate) async fn revise(
    session: &Arc<Session>,
    history: &History,
    latest: Option<&Record>,
    change: &Change,
    operation: &str,
) -> Result<(Vec<Manifest>, Changing), Stop> {
    let name = &history.release.name;
    let (mut app, before) = match latest {
        None if matches!(change, Change::Deploy(_)) => (App { name: name.clone(), ..App::default() }, Vec::new()),
        latest => read(session, name, latest).await?,
    };
    let image = match change {
        Change::Deploy(deploy) => registry::look_up(session, deploy, &app.settings).await?,
        _ => None,
    };
    // The last deploy could not read the registry, so only the pods can tell whether this is the same image.
    if let Some(image) = image.as_ref().filter(|_| latest.is_some() && app.settings.digest.is_none()) {
        app.recognize_image(image, &pods(session, name).await?);
    }
    let unchanged = app.clone();
    let changed = app.change(change, image.as_ref(), operation)?;
    changed.notes.into_iter().for_each(|note| session.note(note));
    if app.settings.release_run.as_deref() == Some(operation)
        && let Some(run) = run_of_a_failed_attempt(history, &app, &unchanged).await?
    {
        app.settings.release_run = Some(run);
    }
    // The release command belongs to a deploy. Another change runs it only to finish a deploy that did not land.
    let is_unfinished = match history.last_good() {
        _ if latest.is_none_or(|latest| has_succeeded(&latest.revision) || latest.revision.restores.is_some()) => false,
        Some(good) => App::of(name, &history.read(good).await?.manifests, &[])?
            .is_none_or(|good| good.settings.release_run != app.settings.release_run),
        None => true,
    };
    let is_releasing = matches!(change, Change::Deploy(_)) || is_unfinished && !matches!(change, Change::Stop);
    let manifest = |object| {
        if is_job(&object) && !is_releasing { Manifest::generated(object) } else { Manifest::composed(object) }
    };
    let objects = match latest {
        Some(Record { manifests, inventory, .. }) => {
            app.objects_after(&Previous { app: &unchanged, objects: manifests, inventory, live: &before })
        }
        None => app.objects(),
    };
    let changing = Changing { summary: changed.summary, sets_counts: change.sets_counts(), before };
    Ok((objects.into_iter().map(manifest).collect(), changing))
}

/// The release run of an attempt at the same deploy that has failed since `present` was deployed. A retry that takes it
/// over has the same Job, which is not run again if it succeeded.
async fn run_of_a_failed_attempt(history: &History, wanted: &App, present: &App) -> Result<Option<String>, Stop> {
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

/// Also with `--no-wait`, which waits for the release command all the same.
fn has_succeeded(revision: &Revision) -> bool {
    revision.outcome == Some(Outcome::Succeeded)
}

/// Makes an earlier revision's objects fit to be applied again, if they are an app's. `before` are the Deployments
/// whose counts are kept, where those are not the present ones.
pub(crate) async fn go_back(
    session: &Session,
    objects: &mut [Object],
    latest: &Record,
    before: Option<&[Object]>,
) -> Result<(), Stop> {
    let live = match before {
        None if objects.iter().any(app::is_process) => deployments(session, &latest.revision.release).await?,
        before => before.unwrap_or_default().to_vec(),
    };
    Ok(app::go_back(&latest.revision.release, objects, &latest.manifests, &live)?)
}

/// The app as it is now, its Deployments, and its history.
async fn open(session: &Arc<Session>, name: &str) -> Result<(App, Vec<Object>, History), Stop> {
    let history = History::open(session, release::name(session, name)?).await?;
    let (app, live) = read(session, name, history.read_latest().await?.as_ref()).await?;
    Ok((app, live, history))
}

async fn read(session: &Arc<Session>, name: &str, latest: Option<&Record>) -> Result<(App, Vec<Object>), Stop> {
    let Some(latest) = latest else { return Err(absence(session, name).await?.into()) };
    let live = deployments(session, name).await?;
    let config = latest.manifests.iter().find(|object| is_secret(object)).map(Object::name).unwrap_or(name);
    let kind = Resource::built_in("v1", "Secret", "secrets", true);
    let secret = session.find(Request::object(&kind, Some(session.api.default_namespace()), config)).await?;
    let secret = secret.filter(|secret| secret.label(app::APP) == Some(name) && !secret.is_terminating());
    let app = App::of(name, &latest.manifests, &[live.clone(), Vec::from_iter(secret)].concat())?.ok_or_else(|| {
        Fault::new(format!("the release {name:?} is not an app: it was applied from manifests"))
            .with_hint("change it with landfall apply, or give the app another name")
    })?;
    Ok((app, live))
}

async fn absence(session: &Session, name: &str) -> Result<Fault, Error> {
    let all = list_deployments(session, app::APP).await?;
    let names: std::collections::BTreeSet<&str> = all.iter().filter_map(|object| object.label(app::APP)).collect();
    let fault = Fault::new(format!("there is no app {name:?} in the namespace {:?}", session.api.default_namespace()));
    Ok(fault.with_hint(match names.is_empty() {
        true => "it has no app at all; landfall app deploy makes one, and -n chooses the namespace".to_owned(),
        false => format!("its apps are {}", landfall_core::wording::listed(names)),
    }))
}

async fn deployments(session: &Session, name: &str) -> Result<Vec<Object>, Error> {
    list_deployments(session, &app::selector(name)).await
}

async fn pods(session: &Session, name: &str) -> Result<Vec<Object>, Error> {
    let (kind, selector) = (Resource::pods(), app::selector(name));
    let request = Request::collection(&kind, Some(session.api.default_namespace())).with("labelSelector", selector);
    match session.list(&kind, request, Some).await {
        Err(error) if error.code() == Some(403) => Ok(Vec::new()),
        listed => listed,
    }
}

async fn list_deployments(session: &Session, selector: &str) -> Result<Vec<Object>, Error> {
    let kind = deployment_kind();
    let request = Request::collection(&kind, Some(session.api.default_namespace())).with("labelSelector", selector);
    session.list(&kind, request, |object| app::is_process(&object).then_some(object)).await
}

fn deployment_kind() -> Resource {
    Resource::built_in("apps/v1", "Deployment", "deployments", true)
}
