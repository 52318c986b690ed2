//! Answers the queries of [`landfall_core::references`] from the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use landfall_core::object::{Object, ObjectRef};
use landfall_core::references::{Answer, Answers, Examination, Phase, Query, Scope, without_content};
use landfall_core::resource::Resource;

use crate::api::{Error, REQUEST_TIMEOUT, Request};
use crate::client::CONCURRENCY;
use crate::discovery::Discovery;
use crate::session::Session;

/// More queries than this about one kind in one namespace share a list.
const MAX_SINGLE_QUERIES: usize = 4;
/// A refusal comes at once. A program that does not speak HTTP may never answer.
const PORT_TIMEOUT: Duration = Duration::from_secs(1);

pub async fn examine(session: &Arc<Session>, scope: &Scope, phase: Phase) -> Examination {
    let (mut answers, mut discovery) = (Answers::new(), Discovery::new(session));
    loop {
        let examination = scope.examine(phase, &answers, session.now());
        if examination.queries.is_empty() {
            return examination;
        }
        let mut groups: BTreeMap<ObjectRef, Vec<Query>> = BTreeMap::new();
        examination.queries.into_iter().for_each(|query| groups.entry(kind_of(&query)).or_default().push(query));
        let mut batches = Vec::new();
        for (kind, queries) in groups {
            let resource = match Resource::known(&kind) {
                Some(resource) => Ok(Some(resource)),
                None => discovery.kind_in_any_version(&kind).await,
            };
            batches.push(async move { answer_all(session, resource, &kind, queries).await });
        }
        answers.extend(futures::future::join_all(batches).await.into_iter().flatten());
    }
}

/// The kind and the namespace that a query is about.
fn kind_of(query: &Query) -> ObjectRef {
    match query {
        Query::Object(it) | Query::All(it) | Query::Port { pod: it, .. } => {
            ObjectRef::new(&it.api_version, &it.kind, it.namespace.as_deref(), "")
        }
        Query::Pods { namespace, .. } => Resource::pods().reference(Some(namespace), ""),
    }
}

async fn answer_all(
    session: &Session,
    resource: Result<Option<Resource>, Error>,
    kind: &ObjectRef,
    queries: Vec<Query>,
) -> Vec<(Query, Answer)> {
    let Ok(Some(resource)) = &resource else {
        let answer = || if resource.is_ok() { Answer::Objects(Vec::new()) } else { Answer::Unknown };
        return queries.into_iter().map(|query| (query, answer())).collect();
    };
    let collection = Request::collection(resource, kind.namespace.as_deref());
    let reads: Vec<&Query> = queries.iter().filter(|query| !matches!(query, Query::Port { .. })).collect();
    let listed = match reads.len() > MAX_SINGLE_QUERIES {
        true => {
            let keep = |object: Object| reads.iter().any(|query| covers(query, &object)).then(|| trimmed(object));
            session.client.list(resource, collection.clone(), keep).await.ok()
        }
        false => None,
    };
    let (listed, collection, mut forbidden) = (listed.as_deref(), &collection, BTreeSet::new());
    let one = |query: Query| async move {
        let list = |request| session.client.list(resource, request, |object| Some(trimmed(object)));
        let objects = match (&query, listed) {
            (Query::Port { pod, port }, _) => return (try_port(session, pod, *port).await, query),
            (_, Some(all)) => Ok(all.iter().filter(|object| covers(&query, object)).cloned().collect()),
            (Query::Object(name), _) => {
                session.client.get(resource, &Object::named(name)).await.map(|it| Vec::from_iter(it.map(trimmed)))
            }
            (Query::All(_), _) if matches!(&*kind.kind, "ConfigMap" | "Secret") => {
                list(collection.clone().metadata_list()).await
            }
            (Query::All(_), _) => list(collection.clone()).await,
            (Query::Pods { selector, .. }, _) => {
                let terms: Vec<String> = selector.iter().map(|(key, value)| format!("{key}={value}")).collect();
                list(collection.clone().with("labelSelector", terms.join(","))).await
            }
        };
        (objects.map(Answer::Objects), query)
    };
    let results: Vec<_> = futures::stream::iter(queries).map(one).buffered(CONCURRENCY).collect().await;
    let mut answers = Vec::new();
    for (result, query) in results {
        let subresource = if matches!(query, Query::Port { .. }) { "/proxy" } else { "" };
        let what = format!("{}{subresource}", resource.plural);
        match &result {
            Err(error) if error.code() == Some(403) => drop(forbidden.insert(what)),
            Err(error) => {
                session.events.warn(format!("{what} cannot be read, so Landfall goes on without them: {error}"))
            }
            Ok(_) => {}
        }
        answers.push((query, result.unwrap_or(Answer::Unknown)));
    }
    for what in forbidden {
        session.events.warn(format!("reading {what} is forbidden, so Landfall goes on without them"));
    }
    answers
}

fn covers(query: &Query, object: &Object) -> bool {
    match query {
        Query::Object(name) => name.name == object.name(),
        Query::Pods { selector, .. } => selector.iter().all(|(key, value)| object.label(key) == Some(value)),
        Query::All(_) | Query::Port { .. } => true,
    }
}

fn trimmed(mut object: Object) -> Object {
    object.remove(&["metadata", "managedFields"]);
    if object.kind() == "Pod" { object } else { without_content(&object) }
}

/// The API server's proxy connects to the pod's address, as a Service does. A port-forward would reach only loopback.
async fn try_port(session: &Session, pod: &ObjectRef, port: i64) -> Result<Answer, Error> {
    let request = Request::object(&Resource::pods(), pod.namespace.as_deref(), &format!("{}:{port}", pod.name));
    let request = request.below("proxy").below("landfall-port-check");
    Ok(match tokio::time::timeout(PORT_TIMEOUT, session.api.open(&request, REQUEST_TIMEOUT)).await {
        Ok(Err(Error::Refused(refusal, _))) if refusal.is_forbidden_by_rbac() => {
            return Err(Error::Refused(refusal, None));
        }
        // The address must be the pod's: a tunnel to the nodes that is down is refused too.
        Ok(Err(Error::Refused(refusal, _))) if refusal.message().starts_with("error trying to reach service") => {
            match refusal.message().contains(&format!(":{port}: connect: connection refused")) {
                true => Answer::IsListening(false),
                false => Answer::Unknown,
            }
        }
        Ok(Ok(_) | Err(Error::Refused(..))) => Answer::IsListening(true),
        _ => Answer::Unknown,
    })
}
