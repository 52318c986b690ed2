//! What the proxy removes from requests and responses, so that no credential of Landfall's reaches a program.

use axum::http::{HeaderMap, HeaderValue, header};

use super::Site;
use crate::tokens::SECRET_PREFIX;

const COOKIE: &str = "landfall_service";
const HOP_BY_HOP: [&str; 6] =
    ["keep-alive", "proxy-authorization", "proxy-connection", "te", "trailer", "transfer-encoding"];

/// A browser lets no other host set a cookie with this prefix, but takes it only over HTTPS.
pub(super) fn cookie_name(site: &Site) -> String {
    format!("{}{COOKIE}", if site.wildcard.is_https { "__Host-" } else { "" })
}

pub(super) fn own_cookies<'a>(headers: &'a HeaderMap, site: &Site) -> impl Iterator<Item = &'a str> + use<'a> {
    let prefix = format!("{}=", cookie_name(site));
    cookies(headers).filter_map(move |cookie| str::from_utf8(cookie).ok()?.strip_prefix(&prefix))
}

pub(super) fn for_program(headers: &mut HeaderMap, site: &Site, authorization: Option<HeaderValue>) {
    let others = cookies(headers).filter(|cookie| !is_landfalls(cookie)).collect::<Vec<_>>().join(&b"; "[..]);
    let is_a_token =
        |value: &&HeaderValue| String::from_utf8_lossy(value.as_bytes()).contains(&format!(" {SECRET_PREFIX}"));
    let own = headers.get(header::AUTHORIZATION).filter(|value| !is_a_token(value)).cloned();
    for (name, value) in [
        (header::COOKIE, HeaderValue::from_bytes(&others).ok().filter(|cookies| !cookies.is_empty())),
        (header::AUTHORIZATION, authorization.or(own)),
        (header::HeaderName::from_static("x-forwarded-proto"), Some(HeaderValue::from_static(site.wildcard.scheme()))),
    ] {
        headers.remove(&name);
        headers.extend(value.map(|value| (name, value)));
    }
    remove_hop_by_hop(headers, headers.contains_key(header::UPGRADE));
}

/// A program's cookies are confined to its own host.
pub(super) fn for_client(headers: &mut HeaderMap, is_upgraded: bool) {
    let confine = |cookie: &HeaderValue| {
        let is_domain = |part: &[u8]| {
            part.split(|byte| *byte == b'=').next().is_some_and(|it| it.trim_ascii().eq_ignore_ascii_case(b"domain"))
        };
        let parts = cookie
            .as_bytes()
            .split(|byte| *byte == b';')
            .enumerate()
            .filter(|(index, part)| *index == 0 || !is_domain(part));
        HeaderValue::from_bytes(&parts.map(|(_, part)| part).collect::<Vec<_>>().join(&b';')).ok()
    };
    let cookies: Vec<_> = headers
        .get_all(header::SET_COOKIE)
        .iter()
        .filter(|it| !is_landfalls(it.as_bytes()))
        .filter_map(confine)
        .collect();
    headers.remove(header::SET_COOKIE);
    for cookie in cookies {
        headers.append(header::SET_COOKIE, cookie);
    }
    remove_hop_by_hop(headers, is_upgraded);
}

fn remove_hop_by_hop(headers: &mut HeaderMap, is_upgrade: bool) {
    HOP_BY_HOP.into_iter().for_each(|name| drop(headers.remove(name)));
    if is_upgrade {
        headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
    } else {
        headers.remove(header::CONNECTION);
        headers.remove(header::UPGRADE);
    }
}

fn cookies(headers: &HeaderMap) -> impl Iterator<Item = &[u8]> {
    headers
        .get_all(header::COOKIE)
        .iter()
        .flat_map(|line| line.as_bytes().split(|byte| *byte == b';'))
        .map(<[u8]>::trim_ascii)
}

fn is_landfalls(cookie: &[u8]) -> bool {
    cookie.strip_prefix(b"__Host-").unwrap_or(cookie).starts_with(COOKIE.as_bytes())
}
