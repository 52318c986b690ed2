//! Lets another program read the cluster through Landfall's connection, on loopback.
//!
//! Helm renders through it. So it sees the same cluster as the same user, gets Landfall's retries, and can write
//! nothing. Before an install it asks for each object in turn, and those questions are answered from one list per kind.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use landfall_core::check::Refusal;
use landfall_core::object::Object;
use landfall_core::resource::Resource;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::task::JoinSet;

use crate::api::{Error, Request};
use crate::session::Session;

/// After this many objects of one kind and namespace, their names are listed.
const MAX_SINGLE_GETS: u32 = 2;

/// It stops when it is dropped.
pub struct ReadProxy {
    /// Its path is random, since any local user can connect to the port.
    url: String,
    _task: JoinSet<()>,
}

struct Shared {
    session: Arc<Session>,
    collections: Mutex<HashMap<String, Collection>>,
}

#[derive(Default)]
struct Collection {
    gets: u32,
    names: Option<HashSet<String>>,
}

impl ReadProxy {
    pub async fn start(session: &Arc<Session>) -> std::io::Result<Self> {
        let secret = || getrandom::u64().map_err(|error| std::io::Error::other(error.to_string()));
        let prefix = format!("/{:016x}{:016x}", secret()?, secret()?);
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}{prefix}", listener.local_addr()?);
        let shared = Arc::new(Shared { session: session.clone(), collections: Mutex::default() });
        let reads = Router::new().route("/{*path}", axum::routing::get(forward)).with_state(shared);
        let mut task = JoinSet::new();
        task.spawn(async move { drop(axum::serve(listener, Router::new().nest(&prefix, reads)).await) });
        Ok(Self { url, _task: task })
    }

    pub fn kubeconfig(&self) -> Value {
        json!({"apiVersion": "v1", "kind": "Config", "current-context": "landfall",
            "clusters": [{"name": "landfall", "cluster": {"server": self.url}}],
            "contexts": [{"name": "landfall", "context": {"cluster": "landfall"}}]})
    }
}

async fn forward(State(shared): State<Arc<Shared>>, uri: Uri, headers: HeaderMap) -> Response {
    if shared.is_missing(uri.path()).await {
        return refuse(&Refusal::new(404, br#"{"reason": "NotFound", "message": "not found"}"#));
    }
    let accept = headers.get(ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or("application/json");
    let request = Request::at(&uri.to_string()).accepting(accept);
    // An aggregated API that is down stays down, and discovery goes on without it.
    match shared.session.client.call_unless(request, |error| error.code() == Some(503)).await {
        Ok(reply) => {
            let content_type = reply.content_type.unwrap_or(HeaderValue::from_static("application/json"));
            ([(CONTENT_TYPE, content_type)], reply.body).into_response()
        }
        Err(Error::Refused(refusal, _)) => refuse(&refusal),
        Err(error) => refuse(&Refusal::new(502, error.to_string().as_bytes())),
    }
}

fn refuse(refusal: &Refusal) -> Response {
    let code = StatusCode::from_u16(refusal.code).unwrap_or(StatusCode::BAD_GATEWAY);
    (code, [(CONTENT_TYPE, "application/json")], refusal.to_status().to_string()).into_response()
}

impl Shared {
    /// Whether the path is that of an object which is known not to exist.
    async fn is_missing(&self, path: &str) -> bool {
        let segments: Vec<&str> = path.split('/').skip(1).collect();
        let (["api", _, rest @ ..] | ["apis", _, _, rest @ ..]) = segments.as_slice() else { return false };
        let ([_, name] | ["namespaces", _, _, name]) = rest else { return false };
        let parent = &path[..path.len() - name.len() - 1];
        let mut collections = self.collections.lock().await;
        let collection = collections.entry(parent.to_owned()).or_default();
        collection.gets += 1;
        if collection.gets == MAX_SINGLE_GETS + 1 {
            let (kind, request) = (Resource::built_in("", "", "", true), Request::at(parent).metadata_list());
            let listed = self.session.client.list(&kind, request, |it| Some(Object::named(&it.reference()))).await;
            collection.names = listed.ok().map(|objects| objects.iter().map(|it| it.name().to_owned()).collect());
        }
        collection.names.as_ref().is_some_and(|names| !name.contains('%') && !names.contains(*name))
    }
}
