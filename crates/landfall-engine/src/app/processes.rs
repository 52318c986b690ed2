//! An app's processes: its pods, each judged by itself.

use std::sync::Arc;

use landfall_core::app::view::{self, Process};
use landfall_core::app::{has_same_template, latest_run, process_type, selector};
use landfall_core::object::Object;
use landfall_core::resource::Resource;
use landfall_core::track::{Importance, Target};
use landfall_runtime::event::Event;
use landfall_runtime::follow::Follower;
use landfall_runtime::session::{Session, Stop};

use crate::WaitOptions;
use crate::release::History;

pub(crate) async fn list(session: Arc<Session>, name: String) -> Result<(), Stop> {
    let (app, deployments, history) = super::open(&session, &name).await?;
    session.events.masker.learn(&app.objects());
    let options = WaitOptions::default();
    let target = |object: &Object, resource| Target::new(object.clone(), resource, &options.policy);
    let jobs = match app.settings.schedules.is_empty() {
        true => Vec::new(),
        false => super::list_labelled(&session, Resource::jobs(), &selector(&name)).await?,
    };
    let runs: Vec<Option<&Object>> = app.settings.schedules.keys().map(|name| latest_run(name, &jobs)).collect();
    let targets = deployments.iter().map(|object| target(object, Resource::deployments()));
    let targets: Vec<Target> = targets.chain(runs.iter().flatten().map(|job| target(job, Resource::jobs()))).collect();
    let mut follower = Follower::of_existing(&session, &options.follow(), &targets);
    follower.is_reporting = false;
    follower.sync(Importance::Optional).await?;
    let is_of_a_job = |pod: &Object| pod.at("metadata.ownerReferences").find("kind", "Job").is_some();
    let pods: Vec<Object> = follower.tracker.pods().filter(|pod| !is_of_a_job(pod)).cloned().collect();
    pods.iter().for_each(|pod| follower.tracker.follow(&target(pod, Resource::pods())));
    follower.advance();
    let (_, reports) = follower.finish(Ok(())).await;
    let (of_types, of_pods) = reports.split_at(targets.len());

    let revisions = revisions(&history, &pods).await?;
    let urls = super::lookups::urls(&session, &app).await?;
    let view = view::of_app(app, urls);
    let mut processes = Vec::new();
    for kind in &view.types {
        let deployment = deployments.iter().zip(of_types).find(|(object, _)| process_type(object) == Some(&kind.name));
        let is_its = |pod: &Object| {
            deployment
                .is_some_and(|(object, _)| object.at("spec.selector.matchLabels").is_part_of(pod.at("metadata.labels")))
        };
        let own = pods.iter().zip(of_pods).zip(&revisions).filter(|((pod, _), _)| is_its(pod));
        let mut own: Vec<Process> = own
            .map(|((pod, report), revision)| view::of_process(&kind.name, Some(pod), Some(report), *revision))
            .collect();
        let report = deployment.map(|(_, report)| report);
        let has_deployment_cause = report.is_some_and(|report| report.causes.iter().any(|cause| cause.pod.is_none()));
        if kind.count > 0 && own.is_empty() || has_deployment_cause {
            own.push(view::of_process(&kind.name, None, report, None));
        }
        processes.extend(own);
    }
    for ((name, schedule), run) in view.schedules.iter().zip(runs) {
        let run = run.and_then(|job| Some((job, of_types.iter().find(|it| it.object == job.reference())?)));
        processes.push(view::of_schedule(name, schedule, run));
    }
    session.events.emit(Event::App(Box::new(view)));
    processes.into_iter().for_each(|process| session.events.emit(Event::Process(process)));
    Ok(())
}

/// Each pod's revision. Reads the history newest first, until all are found.
async fn revisions(history: &History, pods: &[Object]) -> Result<Vec<Option<u32>>, Stop> {
    let mut revisions = vec![None; pods.len()];
    let numbers: Vec<u32> = history.heads().rev().map(|head| head.number).collect();
    for number in numbers {
        if revisions.iter().all(Option::is_some) {
            break;
        }
        let objects = history.read(number).await?.manifests;
        for (pod, revision) in pods.iter().zip(&mut revisions) {
            let is_its = |object: &Object| process_type(object).is_some() && has_same_template(object, pod);
            *revision = revision.or(objects.iter().any(is_its).then_some(number));
        }
    }
    Ok(revisions)
}
