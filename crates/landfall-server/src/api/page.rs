//! The web page's files, embedded in the binary. The page uses the API like any other client.

use axum::Router;
use axum::http::header;
use axum::routing::get;

use super::Api;

macro_rules! scripts {
    ($($name:literal),*) => { [$((concat!("/page/", $name, ".js"), include_str!(concat!("../../page/", $name, ".js")))),*] };
}

pub(super) fn routes() -> Router<Api> {
    let index = include_str!("../../page/index.html");
    let files = [
        ("/", "text/html; charset=utf-8", index),
        // Where an OpenID Connect provider sends the browser back.
        ("/callback", "text/html; charset=utf-8", index),
        ("/page/style.css", "text/css; charset=utf-8", include_str!("../../page/style.css")),
        ("/page/icon.svg", "image/svg+xml", include_str!("../../page/icon.svg")),
    ];
    let scripts = scripts!(
        "api", "command", "elements", "form", "launch", "list", "log", "main", "open", "sections", "sign-in", "tokens",
        "workload"
    );
    let add =
        |routes: Router<Api>, (path, kind, content)| routes.route(path, get(([(header::CONTENT_TYPE, kind)], content)));
    files
        .into_iter()
        .chain(scripts.map(|(path, content)| (path, "text/javascript; charset=utf-8", content)))
        .fold(Router::new(), add)
}
