//! The objects beside an app that its settings depend on. An app without such settings costs no request.

use landfall_core::app::{App, Tls};
use landfall_core::fault::Fault;
use landfall_core::object::{Object, ObjectRef};
use landfall_core::resource::Resource;
use landfall_runtime::api::{Error, Request};
use landfall_runtime::session::{Session, Stop};

pub(super) async fn record_disk_sizes(session: &Session, app: &mut App) -> Result<(), Error> {
    for (kind, pvc) in app.disk_claims(session.api.namespace()) {
        find(session, &Resource::pvcs(), &pvc).await?.iter().for_each(|pvc| app.record_disk_size(&kind, pvc));
    }
    Ok(())
}

/// Ingress controllers serve a certificate of their own in place of one that is missing, and report nothing.
pub(super) async fn check_tls_secret(session: &Session, app: &App) -> Result<(), Stop> {
    let Some(Tls::Secret(name)) = &app.settings.tls else { return Ok(()) };
    let secret =
        session.client.find(Request::object(&Resource::secrets(), Some(session.api.namespace()), name)).await?;
    let problem = match secret {
        None => "does not exist",
        Some(it) if ["tls.crt", "tls.key"].iter().any(|key| !it.at("data").key(key).exists()) => {
            "lacks tls.crt or tls.key"
        }
        Some(_) => return Ok(()),
    };
    let hint = format!("create it with kubectl create secret tls {name} --cert FILE --key FILE");
    Err(Fault::new(format!("secret/{name}, which --tls names, {problem}")).with_hint(hint).into())
}

pub(super) async fn urls(session: &Session, app: &App) -> Result<Vec<String>, Error> {
    let gateway = match app.gateway(session.api.namespace()) {
        Some(it) => find(session, &Resource::built_in(&it.api_version, &it.kind, "gateways", true), &it).await?,
        None => None,
    };
    Ok(app.urls(session.api.namespace(), gateway.as_ref()))
}

async fn find(session: &Session, kind: &Resource, object: &ObjectRef) -> Result<Option<Object>, Error> {
    match session.client.find(Request::object(kind, object.namespace.as_deref(), &object.name)).await {
        Err(error) if error.code() == Some(403) => Ok(None),
        found => found,
    }
}
