//! The web page's files, embedded in the binary. The page uses the API like any other client.

use axum::Router;
use axum::http::header;
use axum::routing::get;

use super::Api;

const SCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: [(&str, &str, &str); 11] = [
    ("/", "text/html; charset=utf-8", include_str!("../../page/index.html")),
    ("/page/style.css", "text/css; charset=utf-8", include_str!("../../page/style.css")),
    ("/page/icon.svg", "image/svg+xml", include_str!("../../page/icon.svg")),
    ("/page/main.js", SCRIPT, include_str!("../../page/main.js")),
    ("/page/api.js", SCRIPT, include_str!("../../page/api.js")),
    ("/page/command.js", SCRIPT, include_str!("../../page/command.js")),
    ("/page/elements.js", SCRIPT, include_str!("../../page/elements.js")),
    ("/page/sign-in.js", SCRIPT, include_str!("../../page/sign-in.js")),
    ("/page/list.js", SCRIPT, include_str!("../../page/list.js")),
    ("/page/launch.js", SCRIPT, include_str!("../../page/launch.js")),
    ("/page/workload.js", SCRIPT, include_str!("../../page/workload.js")),
];

pub(super) fn routes() -> Router<Api> {
    let add =
        |routes: Router<Api>, (path, kind, content)| routes.route(path, get(([(header::CONTENT_TYPE, kind)], content)));
    FILES.into_iter().fold(Router::new(), add)
}
