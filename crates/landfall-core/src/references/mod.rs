//! Faults between objects: a Service that reaches no pod, and a name that refers to nothing.
//!
//! Most are settled by the operation's own objects. For the rest, [`Scope::examine`] returns queries, and is called
//! again with their answers.

mod named;
mod near_miss;
mod ports;
mod services;
#[cfg(test)]
mod tests;
mod workload;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use jiff::Timestamp;

use self::named::Reference;
pub use self::named::{dropped_references, without_content};
use self::workload::Workload;
use crate::judge::Finding;
use crate::object::{Identity, Object, ObjectRef, is_custom_group};
use crate::resource::Resource;

#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub object: &'a Object,
    /// The live object before the operation.
    pub before: Option<&'a Object>,
    pub is_changed: bool,
}

/// What is known about the objects, besides their content.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Input,
    /// The input of a release whose latest revision has landed, so what is unchanged has been examined.
    InputAfterSuccess,
    /// Found in the cluster, so any workload of their namespace may be the one that a Service is meant for.
    Cluster,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Nothing has been written.
    Planned,
    RollingOut,
    /// The workloads have landed.
    Landed,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Query {
    Object(ObjectRef),
    /// Every object of this kind in this namespace. The name is empty.
    All(ObjectRef),
    Pods {
        namespace: String,
        selector: BTreeMap<String, String>,
    },
    /// Whether a pod accepts connections on a TCP port.
    Port {
        pod: ObjectRef,
        port: i64,
    },
}

pub enum Answer {
    Objects(Vec<Object>),
    IsListening(bool),
    Unknown,
}

pub type Answers = BTreeMap<Query, Answer>;

#[derive(Default)]
pub struct Examination {
    pub(crate) findings: Vec<(ObjectRef, Finding)>,
    pub notes: Vec<(ObjectRef, String)>,
    /// The rest is incomplete until these are answered.
    pub queries: BTreeSet<Query>,
    /// Whether there is more to find out in [`Phase::Landed`].
    pub needs_pods: bool,
}

struct Service {
    object: Object,
    before: Option<Object>,
    is_changed: bool,
}

/// The parts of an operation's objects that refer to each other.
pub struct Scope {
    origin: Origin,
    services: Vec<Service>,
    workloads: Vec<Workload>,
    /// Positions in `workloads`, by the labels that their pods have or had.
    by_label: HashMap<(String, String), BTreeSet<usize>>,
    references: Vec<(ObjectRef, Reference)>,
    /// The members that are referred to.
    targets: HashMap<Identity, Object>,
    members: HashSet<Identity>,
    pruned: HashSet<Identity>,
    has_custom_resource: bool,
}

impl Scope {
    pub fn new(origin: Origin, members: &[Member<'_>], pruned: &[&Object]) -> Self {
        let objects = || members.iter().map(|member| member.object);
        let references: Vec<(ObjectRef, Reference)> = objects()
            .filter(|object| !object.is_workload())
            .flat_map(|object| named::references_of(object).into_iter().map(|it| (object.reference(), it)))
            .collect();
        let named: HashSet<Identity> = references.iter().map(|(_, it)| Identity::from(&it.target)).collect();
        let targets = objects().filter(|object| !named.is_empty() && named.contains(&Identity::from(*object)));
        let workloads: Vec<Workload> =
            (members.iter().map(|it| Workload::new(Some(it.object), it.before, it.is_changed)))
                .chain(pruned.iter().map(|object| Workload::new(None, Some(object), true)))
                .flatten()
                .collect();
        let mut by_label: HashMap<_, BTreeSet<usize>> = HashMap::new();
        for (position, workload) in workloads.iter().enumerate() {
            for label in workload.after.iter().chain(&workload.before).flat_map(|template| &template.labels) {
                by_label.entry((label.0.clone(), label.1.clone())).or_default().insert(position);
            }
        }
        let service = |member: &Member<'_>| Service {
            object: member.object.clone(),
            before: member.before.cloned(),
            is_changed: member.is_changed,
        };
        Self {
            origin,
            services: members.iter().filter(|member| member.object.is_service()).map(service).collect(),
            workloads,
            by_label,
            references,
            targets: targets.map(|object| (Identity::from(object), without_content(object))).collect(),
            members: objects().map(Identity::from).collect(),
            pruned: pruned.iter().map(|object| Identity::from(*object)).collect(),
            has_custom_resource: objects().any(|object| is_custom_group(object.group())),
        }
    }

    pub fn examine(&self, phase: Phase, answers: &Answers, now: Timestamp) -> Examination {
        let mut examiner = Examiner { scope: self, phase, answers, now, result: Examination::default() };
        examiner.named_references();
        examiner.services();
        examiner.result
    }
}

struct Examiner<'a> {
    scope: &'a Scope,
    phase: Phase,
    answers: &'a Answers,
    now: Timestamp,
    result: Examination,
}

impl<'a> Examiner<'a> {
    fn answer(&mut self, query: Query) -> Option<&'a Answer> {
        let answer = self.answers.get(&query);
        self.result.queries.extend(answer.is_none().then_some(query));
        answer
    }

    /// `None` if the answer is not there yet, or cannot be had.
    fn objects(&mut self, query: Query) -> Option<&'a [Object]> {
        if let Answer::Objects(objects) = self.answer(query)? { Some(objects) } else { None }
    }

    fn all(&mut self, kind: &Resource, namespace: Option<&str>) -> Option<&'a [Object]> {
        self.objects(Query::All(kind.reference(namespace, "")))
    }

    fn report(&mut self, object: &ObjectRef, finding: Finding) {
        self.result.findings.push((object.clone(), finding));
    }

    fn note(&mut self, object: &ObjectRef, note: String) {
        self.result.notes.push((object.clone(), note));
    }
}
