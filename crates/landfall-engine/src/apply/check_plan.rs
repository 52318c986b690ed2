//! Which workloads are checked, and whether before or after their rollout.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use landfall_core::fault::Fault;
use landfall_core::object::{Object, ObjectRef};
use landfall_core::plan::{Stage, Step, Wave};
use landfall_core::resource::Resource;
use landfall_core::smoke_test::{self, NamespaceObjects, SmokeTest, trial_pod};
use landfall_runtime::api::{Error, Request};
use landfall_runtime::session::Stop;

use super::{Item, Pass};

pub(super) struct PlannedCheck {
    pub(super) test: SmokeTest,
    pub(super) workload: Object,
    pub(super) stage: Stage,
    pub(super) job: ObjectRef,
    /// `None` if it runs after the rollout.
    pub(super) trial: Option<Object>,
    pub(super) around: Arc<NamespaceObjects>,
}

pub(super) async fn plan(pass: &Pass<'_>, items: &[Item], faults: &mut Vec<Fault>) -> Result<Vec<PlannedCheck>, Stop> {
    let (session, mut checks) = (pass.session, Vec::new());
    let mut namespaces: BTreeMap<Option<&str>, Arc<NamespaceObjects>> = BTreeMap::new();
    for item in items.iter().filter(|_| !pass.options.skips_checks) {
        let (workload, name) = (item.object(), item.object().reference());
        let Some(test) = SmokeTest::of(&item.manifest).ok().flatten().filter(|_| is_due(pass, item)) else { continue };
        let is_last = items.last().is_some_and(|last| last.stage == item.stage);
        if !item.target(&pass.options.wait, pass.options.skips_wait && is_last).is_waited_for {
            pass.warn(format!("{name}: warning: its check is not run, since it is not waited for"));
            continue;
        }
        let around = match namespaces.get(&workload.namespace()) {
            Some(around) => around.clone(),
            None => Arc::new(namespace_objects(pass, items, workload.namespace()).await?),
        };
        namespaces.insert(workload.namespace(), around.clone());
        let name_for = |role| smoke_test::name(workload.name(), role, &session.id);
        let job = test.job(workload, &name_for("check"), "", &around)?;
        if !pass.options.review.is_dry_run
            && let Err(Error::Refused(refusal, _)) =
                session.client.call(Request::create(&Resource::jobs(), &job).dry_run()).await
            && refusal.is_forbidden_by_rbac()
        {
            let fault = item.manifest.fault("", format!("its check needs a Job: {refusal}"));
            faults.push(fault.with_hint("ask for permission to create, patch and delete Jobs, or pass --no-checks"));
        }
        let is_a_peer =
            |other: &Item| other.stage == item.stage && other.wave() == Wave::Workloads && other.gets_new_uid();
        let trial = match item.step {
            _ if !changes_pods(item) => Err(None),
            Some(Step::Replace) => Err(Some("it is replaced".to_owned())),
            Some(Step::Create) if items.iter().filter(|other| is_a_peer(other)).count() > 1 => {
                Err(Some("other new workloads may depend on it".to_owned()))
            }
            _ => trial_pod(workload, &name_for("trial"), &around).map_err(Some),
        };
        if let Err(Some(why)) = &trial {
            pass.note(format!("{name} is checked after its rollout, since {why}"));
        }
        let (workload, job) = (workload.clone(), job.reference());
        checks.push(PlannedCheck { test, workload, stage: item.stage, job, trial: trial.ok(), around });
    }
    Ok(checks)
}

fn replicas(item: &Item) -> (u32, u32) {
    let before = item.existing().map(|live| live.at("spec.replicas").count_or(1));
    (before.unwrap_or(0), item.object().at("spec.replicas").count_or(before.unwrap_or(1)))
}

fn changes_pods(item: &Item) -> bool {
    item.changes_template || item.gets_new_uid() || replicas(item).0 == 0
}

fn is_due(pass: &Pass<'_>, item: &Item) -> bool {
    let workload = item.object();
    let keeps_old_pods = !item.gets_new_uid()
        && (workload.at("spec.paused").is_true() || workload.at("spec.updateStrategy.type").text() == "OnDelete");
    let is_due_again = item.existing().is_some_and(|live| smoke_test::is_due_again(workload, live));
    replicas(item).1 > 0 && !keeps_old_pods && (changes_pods(item) || is_due_again || pass.follows_a_failure())
}

async fn namespace_objects(
    pass: &Pass<'_>,
    items: &[Item],
    namespace: Option<&str>,
) -> Result<NamespaceObjects, Error> {
    let list = async |kind: Resource, namespace: Option<&str>| {
        let live = pass.session.client.list_if_allowed(&kind, Request::collection(&kind, namespace), Some).await?;
        let own = items.iter().map(Item::object).filter(|object| object.group_kind() == (kind.group(), &kind.kind));
        let own = own.filter(|object| namespace.is_none() || object.namespace() == namespace).cloned();
        Ok::<_, Error>(live.map(|live| live.into_iter().chain(own).collect::<Vec<_>>()))
    };
    let policies = async {
        match list(Resource::network_policies(), None).await? {
            None => list(Resource::network_policies(), namespace).await,
            all => Ok(all),
        }
    };
    let (services, network_policies, pvcs) =
        futures::try_join!(list(Resource::services(), namespace), policies, list(Resource::pvcs(), namespace))?;
    Ok(NamespaceObjects { services, network_policies, pvcs: pvcs.unwrap_or_default() })
}

/// Splits a stage into what its trial pods may need, and what must wait for their checks.
///
/// Besides the checked Deployments, that is what runs the same images, and what would send traffic elsewhere.
pub(super) fn split<'a>(stage: &'a [Item], trials: &[ObjectRef]) -> (Vec<&'a Item>, Vec<&'a Item>) {
    fn images(workload: &Object) -> impl Iterator<Item = &str> {
        workload.pod_spec().key("containers").items().take(1).map(|container| container.key("image").text())
    }
    let is_tried = |item: &&Item| !trials.is_empty() && trials.contains(&item.object().reference());
    let tried: Vec<&Item> = stage.iter().filter(is_tried).collect();
    let tried_images: HashSet<&str> = tried.iter().flat_map(|item| images(item.object())).collect();
    let serves_them = |service: &Object| {
        let versions = tried.iter().flat_map(|item| item.live.as_ref().into_iter().chain([item.object()]));
        versions.into_iter().any(|it| service.selects_pod(&Object::new(it.at("spec.template").0.clone())))
    };
    let is_held = |item: &Item| {
        let (object, is_changed) = (item.object(), item.step.is_some() && item.existing().is_some());
        let is_long_running = item.wave() == Wave::Workloads && object.kind() != "Job";
        let is_traffic = matches!(object.group(), "networking.k8s.io" | "gateway.networking.k8s.io" | "autoscaling");
        is_tried(&item)
            || is_changed && is_long_running && images(object).any(|image| tried_images.contains(image))
            || is_changed && object.is_service() && item.live.as_ref().into_iter().chain([object]).any(serves_them)
            || !tried.is_empty() && item.wave() == Wave::Dependents && is_traffic
    };
    stage.iter().partition(|item| !is_held(item))
}
