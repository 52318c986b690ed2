//! An in-memory API server that stores, lists and watches objects, and injects faults on request.
//!
//! It has no controllers, so tests do their work. The real API server's behaviour is tested on the cluster.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard};

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use http::{Method, Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::*;
use crate::api::Api;
use crate::operation;

type Answer = Response<StreamBody<BoxStream<'static, Result<Frame<Bytes>, std::io::Error>>>>;
type Misbehaviour = Box<dyn FnMut(&Method, &str) -> Option<Fault> + Send>;

#[derive(Clone, Copy)]
pub enum Fault {
    Status(u16, &'static str),
    RetryAfter(u32),
    ConnectionRefused,
    Silence,
    /// The request takes effect, but its response is lost.
    LostAnswer,
}

#[derive(Clone, Default)]
pub struct FakeApi(Arc<Mutex<State>>);

#[derive(Default)]
pub struct State {
    objects: BTreeMap<String, Value>,
    /// Each change: its collection, and the watch event. Its position is its resource version.
    changes: Vec<(String, Value)>,
    watchers: Vec<(String, UnboundedSender<Value>)>,
    misbehaviour: Option<Misbehaviour>,
    /// Watches stay open, but deliver nothing.
    pub mutes_watches: bool,
    pub logs: HashMap<String, &'static str>,
    /// Each request's time, method, URI and body.
    pub requests: Vec<(Instant, Method, String, Value)>,
}

fn path_of(object: &Object) -> String {
    let root = if object.api_version() == "v1" { "api" } else { "apis" };
    let plural = object.kind().to_lowercase() + "s";
    let scope = if object.namespace().is_some() { "/namespaces/shop" } else { "" };
    format!("/{root}/{}{scope}/{plural}/{}", object.api_version(), object.name())
}

fn answer(code: u16, pieces: impl futures::Stream<Item = String> + Send + 'static) -> Answer {
    let body = StreamBody::new(pieces.map(|piece| Ok(Frame::data(piece.into()))).boxed());
    Response::builder().status(code).body(body).unwrap()
}

fn whole(code: u16, body: &Value) -> Answer {
    answer(code, stream::iter([body.to_string()]))
}

fn refusal(code: u16, message: &str) -> Answer {
    whole(code, &json!({"kind": "Status", "code": code, "message": message, "reason": message}))
}

impl FakeApi {
    pub async fn session(&self) -> (Arc<Session>, Operation) {
        let fake = self.clone();
        let client = move || {
            let fake = fake.clone();
            Ok(kube::Client::new(tower::service_fn(move |request| fake.clone().serve(request)), "shop"))
        };
        operation::open(&Api::new("https://fake".to_owned(), "shop".to_owned(), false, client).await.unwrap())
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn misbehave(&self, misbehaviour: impl FnMut(&Method, &str) -> Option<Fault> + Send + 'static) {
        self.state().misbehaviour = Some(Box::new(misbehaviour));
    }

    /// Injects one fault into each of the next requests with this method.
    pub fn fail_next(&self, wanted: Method, faults: impl IntoIterator<Item = Fault, IntoIter: Send + 'static>) {
        let mut faults = faults.into_iter();
        self.misbehave(move |method, _| (*method == wanted).then(|| faults.next()).flatten());
    }

    /// Injects the fault into every request for this long, and closes the open watches.
    pub fn fail_for(&self, duration: Duration, fault: Fault) {
        let end = Instant::now() + duration;
        self.misbehave(move |_, _| (Instant::now() < end).then_some(fault));
        self.state().watchers.clear();
    }

    pub fn get(&self, object: &Object) -> Option<Object> {
        self.state().objects.get(&path_of(object)).cloned().map(Object::new)
    }

    pub fn put(&self, object: Object) -> Object {
        Object::new(self.state().store(&path_of(&object), object.into_json()))
    }

    pub fn merge(&self, object: &Object, patch: Value) {
        let mut stored = self.get(object).unwrap();
        json_patch::merge(stored.json_mut(), &patch);
        self.put(stored);
    }

    pub fn delete(&self, object: &Object) {
        self.state().remove(&path_of(object));
    }

    /// When each request of this method was made whose URI has `part`.
    pub fn times_of(&self, method: Method, part: &str) -> Vec<Instant> {
        let state = self.state();
        state
            .requests
            .iter()
            .filter(|(_, own, uri, _)| *own == method && uri.contains(part))
            .map(|request| request.0)
            .collect()
    }

    async fn serve(self, request: Request<kube::client::Body>) -> Result<Answer, std::io::Error> {
        let (parts, body) = request.into_parts();
        let body = serde_json::from_slice(&body.collect().await.unwrap().to_bytes()).unwrap_or(Value::Null);
        let (method, uri) = (parts.method.clone(), parts.uri.to_string());
        self.state().requests.push((Instant::now(), method.clone(), uri.clone(), body.clone()));
        let fault = self.state().misbehaviour.as_mut().and_then(|misbehaviour| misbehaviour(&method, &uri));
        let broken = || Err(std::io::Error::other("the connection failed"));
        match fault {
            None => Ok(self.state().handle(&parts, body)),
            Some(Fault::Status(code, message)) => Ok(refusal(code, message)),
            Some(Fault::RetryAfter(seconds)) => {
                let mut answer = refusal(429, "too many requests");
                answer.headers_mut().insert("retry-after", seconds.into());
                Ok(answer)
            }
            Some(Fault::ConnectionRefused) => broken(),
            Some(Fault::Silence) => std::future::pending().await,
            Some(Fault::LostAnswer) => {
                self.state().handle(&parts, body);
                broken()
            }
        }
    }
}

impl State {
    fn handle(&mut self, request: &http::request::Parts, body: Value) -> Answer {
        let query: HashMap<_, _> = form_urlencoded::parse(request.uri.query().unwrap_or("").as_bytes()).collect();
        let path = request.uri.path();
        let is_collection = path.split("/namespaces/shop/").nth(1).is_none_or(|rest| !rest.contains('/'));
        match (request.method.as_str(), self.objects.get(path).cloned()) {
            ("GET", _) if let Some(pod) = path.strip_suffix("/log") => {
                let lines = self.logs.get(pod.rsplit('/').next().unwrap()).copied().unwrap_or_default().lines();
                answer(200, stream::iter(lines.map(|line| format!("2026-01-02T03:04:05Z {line}\n"))))
            }
            ("GET", _) if query.contains_key("watch") => {
                let timeout = query.get("timeoutSeconds").map_or(Duration::MAX, |text| seconds(text.parse().unwrap()));
                self.watch(path, query["resourceVersion"].parse().unwrap(), timeout)
            }
            ("GET", _) if is_collection => {
                let items = self.objects.iter().filter(|(key, _)| key.rsplit_once('/').unwrap().0 == path);
                let metadata = json!({"resourceVersion": self.changes.len().to_string()});
                whole(200, &json!({"metadata": metadata, "items": items.map(|(_, item)| item).collect::<Vec<_>>()}))
            }
            ("POST", _) => match path_of(&Object::new(body.clone())) {
                path if self.objects.contains_key(&path) => refusal(409, "AlreadyExists"),
                _ if query.contains_key("dryRun") => whole(201, &body),
                path => whole(201, &self.store(&path, body)),
            },
            (_, None) => refusal(404, "NotFound"),
            ("PATCH", Some(mut object)) => {
                if !body.is_array() {
                    json_patch::merge(&mut object, &body);
                } else if json_patch::patch(&mut object, &serde_json::from_value::<json_patch::Patch>(body).unwrap())
                    .is_err()
                {
                    return refusal(422, "Invalid");
                }
                whole(200, &self.store(path, object))
            }
            ("DELETE", Some(object)) => {
                self.remove(path);
                whole(200, &object)
            }
            (_, Some(object)) => whole(200, &object),
        }
    }

    fn watch(&mut self, collection: &str, version: usize, timeout: Duration) -> Answer {
        let (sender, mut receiver) = unbounded_channel();
        let missed = self.changes[version..].iter().filter(|(own, _)| own == collection && !self.mutes_watches);
        missed.for_each(|(_, event)| sender.send(event.clone()).unwrap());
        self.watchers.push((collection.to_owned(), sender));
        let events = stream::poll_fn(move |context| receiver.poll_recv(context));
        answer(200, events.map(|event| format!("{event}\n")).take_until(sleep(timeout)))
    }

    fn store(&mut self, path: &str, mut object: Value) -> Value {
        let kind = if self.objects.contains_key(path) { "MODIFIED" } else { "ADDED" };
        if kind == "ADDED" {
            object["metadata"]["uid"] = format!("uid-{}", self.changes.len()).into();
        }
        let object = self.publish(path, kind, object);
        self.objects.insert(path.to_owned(), object.clone());
        object
    }

    fn remove(&mut self, path: &str) {
        self.objects.remove(path).into_iter().for_each(|object| drop(self.publish(path, "DELETED", object)));
    }

    fn publish(&mut self, path: &str, kind: &str, mut object: Value) -> Value {
        object["metadata"]["resourceVersion"] = (self.changes.len() + 1).to_string().into();
        let (collection, event) = (path.rsplit_once('/').unwrap().0, json!({"type": kind, "object": object}));
        let watchers = self.watchers.iter().filter(|(own, _)| own == collection && !self.mutes_watches);
        watchers.for_each(|(_, sender)| drop(sender.send(event.clone())));
        self.changes.push((collection.to_owned(), event));
        object
    }
}
