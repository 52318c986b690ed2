//! Finding the pod template that a command runs in.

use std::sync::Arc;

use landfall_core::fault::{Fault, Faults};
use landfall_core::object::Object;
use landfall_core::resource::Resource;
use landfall_core::run::{Template, template_from};
use landfall_core::wording::listed;
use landfall_runtime::api::Request;
use landfall_runtime::session::{Session, Stop};

use super::Run;
use crate::Selection;
use crate::select::{self, Purpose};

/// Returns the template, and the name of the workload that it was copied from.
pub(crate) async fn find(session: &Arc<Session>, run: &Run) -> Result<(Template, Option<String>), Stop> {
    let mut faults = run.command.faults();
    if run.target.is_none() && run.command.image.as_deref().is_none_or(str::is_empty) {
        faults.push(Fault::new("there is no image to run the command in").with_hint("pass --image, or --from"));
    }
    Faults::check(faults)?;
    let Some(target) = &run.target else { return Ok((Template::bare(), None)) };
    let found = select::find(session, Selection::default().target(target), Purpose::Use).await?;
    let mut workload = choose(target, found.objects.into_iter().map(|(object, _)| object).collect())?;
    landfall_core::app::pin_image(&mut workload);
    let kind = Resource::services();
    let services =
        session.client.list_if_allowed(&kind, Request::collection(&kind, workload.namespace()), Some).await?;
    let mut template = template_from(&workload, run.container.as_deref(), services.as_deref())?;
    template.notes.drain(..).for_each(|note| session.events.note(note));
    if run.drops_sidecars {
        template.drop_sidecars();
    }
    Ok((template, Some(workload.name().to_owned())))
}

/// Picks an app's process (`web` first), or else the only workload. Jobs and CronJobs count only if there is no other.
fn choose(target: &str, mut objects: Vec<Object>) -> Result<Object, Fault> {
    if objects.len() > 1 {
        objects.retain(|object| object.pod_spec().key("containers").exists());
        objects.sort_by_key(|object| !landfall_core::app::is_web(object));
    }
    let is_long_running = |object: &Object| !matches!(object.kind(), "Job" | "CronJob");
    if objects.iter().any(is_long_running) {
        objects.retain(is_long_running);
    }
    let is_clear = objects.len() == 1 || objects.first().is_some_and(landfall_core::app::is_process);
    let names = listed(objects.iter().map(Object::reference));
    match objects.into_iter().next() {
        Some(workload) if is_clear => Ok(workload),
        Some(_) => Err(Fault::new(format!("{target:?} has several workloads")).with_hint(format!("name one: {names}"))),
        None => Err(Fault::new(format!("{target:?} has no workload in the cluster")).with_hint("pass --image instead")),
    }
}
