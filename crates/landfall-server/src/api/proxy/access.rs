//! Who gets through to a service: a bearer token, or a browser with that service's own cookie.
//!
//! A browser without one is sent to the page. That fetches a ticket with its session, and the service's host exchanges
//! the ticket for the cookie. So the service's origin only ever holds a secret that opens nothing else.

use std::time::Duration;

use axum::Json;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use serde_json::{Value, json};

use super::Site;
use super::headers::{cookie_name, own_cookies};
use crate::api::Api;
use crate::api::caller::{Caller, bearer, host_in, invalid};
use crate::api::extract::Id;
use crate::api::problem::Problem;
use crate::api::quotas::RateKey;
use crate::store::{TokenKind, with_timeout};
use crate::tokens::{SECRET_PREFIX, hash_of, scoped_hash};
use crate::{Context, identifiers};

const ENTRANCE: &str = "/.landfall/enter";
const TICKET_LIFETIME: Duration = Duration::from_secs(60);
/// Another service's script can add cookies of the same name for the parent domain.
const MAX_COOKIES: usize = 4;

/// Returns the URL at which a browser gets the cookie.
pub(in crate::api) async fn ticket(caller: Caller, Id(id): Id) -> Result<Json<Value>, Problem> {
    caller.record(&id).await?;
    let secret = identifiers::random(32)?;
    let ticket = caller.token.child(TokenKind::Ticket, scoped_hash(TokenKind::Ticket, &id, &secret), TICKET_LIFETIME);
    let url = format!("{}{ENTRANCE}?ticket={secret}", caller.origin_of(&id));
    caller.context.store.add_token(&ticket).await?.then(|| Json(json!({"url": url}))).ok_or_else(invalid)
}

/// The caller, or else the response to send in place of the service's.
pub(super) async fn admit(api: &Api, site: &Site, request: &Parts) -> Result<Caller, Box<Response>> {
    let refuse = |problem: Problem| Box::new(problem.into_response());
    if request.uri.path() == ENTRANCE {
        return Err(Box::new(enter(api, site, request).await.into_response()));
    }
    let (headers, token) =
        (&request.headers, bearer(&request.headers).filter(|secret| secret.starts_with(SECRET_PREFIX)));
    let cookies = own_cookies(headers, site).filter(|_| is_from_own_origin(headers)).take(MAX_COOKIES);
    let hashes: Vec<String> = match token {
        Some(secret) => vec![hash_of(secret)],
        None => cookies.map(|secret| scoped_hash(TokenKind::Cookie, &site.id, secret)).collect(),
    };
    for hash in hashes {
        if let Some(caller) = Caller::with_hash(api, &hash, headers).await.map_err(refuse)? {
            return Ok(caller);
        }
    }
    let unknown =
        || Problem::unauthorized("open this in a browser, or send Authorization: Bearer TOKEN with a valid token");
    Err(to_page(&api.context, site, headers, &request.uri).map_or_else(|| refuse(unknown()), Box::new))
}

/// For a browser, a redirect to the page, which signs in and says how the service is doing.
pub(super) fn to_page(context: &Context, site: &Site, headers: &HeaderMap, uri: &Uri) -> Option<Response> {
    let page = context
        .config
        .page_url()
        .map_or_else(|| format!("http://127.0.0.1{}", site.wildcard.port_suffix()), str::to_owned);
    let path: String = form_urlencoded::byte_serialize(uri.path_and_query()?.as_str().as_bytes()).collect();
    is_navigation(headers).then(|| Redirect::to(&format!("{page}/#/open/{}?path={path}", site.id)).into_response())
}

/// Browsers send `Sec-Fetch-` headers only to HTTPS and localhost.
pub(super) fn is_navigation(headers: &HeaderMap) -> bool {
    let accepts_html = || headers.get(header::ACCEPT).is_some_and(|types| types.as_bytes().starts_with(b"text/html"));
    headers.get("sec-fetch-dest").map_or_else(accepts_html, |destination| destination == "document")
}

/// Services are of one site, so `SameSite` does not keep one's script from sending another's cookie.
fn is_from_own_origin(headers: &HeaderMap) -> bool {
    let is_own = |name| {
        headers
            .get(name)
            .is_none_or(|url| url.to_str().ok().and_then(|url| url.split('/').nth(2)) == Some(host_in(headers)))
    };
    match headers.get("sec-fetch-site") {
        Some(site) => site == "same-origin" || site == "none",
        None => is_own(header::ORIGIN) && is_own(header::REFERER),
    }
}

async fn enter(api: &Api, site: &Site, request: &Parts) -> Result<Response, Problem> {
    api.quotas.count_request(&RateKey::Ticket)?;
    let pairs = || form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
    let [ticket, path] = ["ticket", "path"].map(|name| pairs().find(|(key, _)| key == name).unwrap_or_default().1);
    let stale = || Problem::unauthorized("this link has been used, or has expired; open the service from the page");
    let store = &api.context.store;
    let parent = with_timeout(store.redeem_ticket(&scoped_hash(TokenKind::Ticket, &site.id, &ticket)))
        .await?
        .ok_or_else(stale)?;
    let (parent, secret) =
        (Caller::with_hash(api, &parent, &request.headers).await?.ok_or_else(stale)?.token, identifiers::random(32)?);
    let hash = scoped_hash(TokenKind::Cookie, &site.id, &secret);
    let cookie = parent.child(TokenKind::Cookie, hash, api.context.config.lifetimes.session.0.0);
    with_timeout(store.add_token(&cookie)).await?;
    let path = Some(&*path)
        .filter(|path| path.starts_with('/') && path.bytes().all(|byte| byte.is_ascii_graphic()))
        .unwrap_or("/");
    let secure = if site.wildcard.is_https { "; Secure" } else { "" };
    let headers = [
        (header::SET_COOKIE, format!("{}={secret}; Path=/; HttpOnly; SameSite=Lax{secure}", cookie_name(site))),
        // After a redirect, the request would still count as coming from the page's origin.
        (header::REFRESH, format!("0; url={}{path}", site.wildcard.origin_of(&site.id))),
        (header::CONTENT_TYPE, "text/html".to_owned()),
        (header::REFERRER_POLICY, "no-referrer".to_owned()),
        (header::CACHE_CONTROL, "no-store".to_owned()),
    ];
    Ok((headers, "<!doctype html><meta name=color-scheme content='light dark'><title>Opening</title>").into_response())
}
