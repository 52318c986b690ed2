//! A plan that is saved for review, and what must still hold when it is applied.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::fault::Fault;
use crate::helm::HelmRelease;
use crate::object::{Object, ObjectRef};
use crate::plan::{Change, Plan, Step, with_difference};
use crate::wording::listed;

const FORMAT: u32 = 1;

/// The input and the options of a dry run, with what it found in the cluster. It holds the input's Secrets.
#[derive(Clone)]
pub struct SavedPlan(Arc<PlanContent>);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanContent {
    pub flags: PlanFlags,
    pub message: Option<String>,
    pub manifests: Vec<Object>,
    pub helm: Option<HelmRelease>,
    /// What a chart has as hooks or in `crds/`.
    pub provided: Vec<ObjectRef>,
    pub basis: Basis,
}

/// The options that affect a plan.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanFlags {
    pub release: Option<String>,
    pub creates_namespace: bool,
    pub forces_conflicts: bool,
    pub reruns: bool,
    pub skips_hooks: bool,
    pub replaces: bool,
    pub replaces_running: bool,
    pub adopts: bool,
    pub prunes_all: bool,
    pub deletes_data: bool,
}

/// The cluster as a plan has found it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Basis {
    server: String,
    namespace: String,
    /// The number of the release's next revision.
    revision: Option<u32>,
    steps: Vec<(ObjectRef, String)>,
    /// The objects that it changes or deletes.
    live: Vec<Object>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct File<Content> {
    landfall_plan: u32,
    content: Content,
}

pub fn save_plan(content: PlanContent) -> SavedPlan {
    SavedPlan(Arc::new(content))
}

pub fn content_of_plan(plan: &SavedPlan) -> &PlanContent {
    &plan.0
}

impl SavedPlan {
    /// Reads what [`Self::to_bytes`] has returned.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Fault> {
        let unreadable =
            || Fault::new("it is not a whole saved plan").with_hint("make one with landfall diff --save FILE");
        let text = crate::input::decode(bytes)?;
        match serde_json::from_str::<File<serde::de::IgnoredAny>>(&text).map_err(|_| unreadable())?.landfall_plan {
            FORMAT => {
                serde_json::from_str::<File<_>>(&text).map(|file| save_plan(file.content)).map_err(|_| unreadable())
            }
            _ => Err(Fault::new("a newer Landfall has saved this plan").with_hint("upgrade Landfall")),
        }
    }

    /// The plan as JSON, which is not encrypted.
    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(&File { landfall_plan: FORMAT, content: &*self.0 }).unwrap_or_default()
    }

    /// The namespace that it was made in, and must be applied in.
    pub fn namespace(&self) -> &str {
        &self.0.basis.namespace
    }
}

impl fmt::Debug for SavedPlan {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SavedPlan").finish_non_exhaustive()
    }
}

impl Basis {
    pub fn new(server: &str, namespace: &str, revision: Option<u32>, plan: &Plan, live: Vec<Object>) -> Self {
        let steps = plan.changes.iter().map(|change| (change.object.clone(), change.step.to_string())).collect();
        let scales = |change: &&Change| change.paths.iter().any(|path| path == "spec.replicas");
        let scaled: BTreeSet<&ObjectRef> = plan.changes.iter().filter(scales).map(|change| &change.object).collect();
        let reduce = |mut object: Object| {
            object.remove(&["metadata", "managedFields"]);
            object.remove(&["status"]);
            // An autoscaler may move a count that the plan leaves alone.
            if !scaled.contains(&object.reference()) {
                object.remove(&["spec", "replicas"]);
            }
            object
        };
        let live = live.into_iter().map(reduce).collect();
        Self { server: server.to_owned(), namespace: namespace.to_owned(), revision, steps, live }
    }

    pub fn check_place(&self, server: &str, namespace: &str) -> Result<(), Fault> {
        let fault = |what: &str, own: &str, other: &str| {
            let fault = Fault::new(format!("the plan was made for the {what} {own}, and this is {other}"));
            if own == other { Ok(()) } else { Err(fault.with_hint("check --context and -n")) }
        };
        fault("cluster", &self.server, server).and(fault("namespace", &self.namespace, namespace))
    }

    /// What has changed since. It names fields, and never their values.
    pub fn drift(&self, now: &Self) -> Vec<Fault> {
        let mut found = BTreeMap::new();
        let (then_steps, now_steps) = (self.steps_by_object(), now.steps_by_object());
        for object in then_steps.keys().chain(now_steps.keys()).filter(|it| then_steps.get(*it) != now_steps.get(*it)) {
            let [then, now] =
                [&then_steps, &now_steps].map(|steps| steps.get(object).map_or("leave".to_owned(), listed));
            found.insert(
                (*object).clone(),
                format!("{object} has changed: the plan was to {then} it, and would now {now} it"),
            );
        }
        let live: BTreeMap<ObjectRef, &Object> = now.live.iter().map(|object| (object.reference(), object)).collect();
        for (before, after) in self.live.iter().filter_map(|it| Some((it, *live.get(&it.reference())?))) {
            let Change { object, paths, .. } =
                with_difference(Change::new(before.reference(), Step::Change, None), Some(before), after);
            if before.uid() != after.uid() {
                found.insert(object.clone(), format!("{object} has been deleted and created again"));
            } else if !paths.is_empty() {
                found.insert(object.clone(), format!("{object} has changed: {}", listed(paths)));
            }
        }
        let revision = now.revision.filter(|_| now.revision != self.revision).map(|next| match next {
            0 | 1 => "the release has been deleted".to_owned(),
            next => format!("the release has moved on to revision {}", next - 1),
        });
        let mut faults: Vec<Fault> = revision.into_iter().chain(found.into_values()).map(Fault::new).collect();
        let last = faults.pop().map(|fault| fault.with_hint("the plan is out of date: save and review a new one"));
        faults.into_iter().chain(last).collect()
    }

    fn steps_by_object(&self) -> BTreeMap<&ObjectRef, Vec<&str>> {
        let mut steps = BTreeMap::<_, Vec<_>>::new();
        self.steps.iter().for_each(|(object, step)| steps.entry(object).or_default().push(step.as_str()));
        steps
    }
}
