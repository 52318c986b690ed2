//! Pins an app's image by digest, without restarting pods just to do so.
//!
//! A pod template may be unpinned although the digest is known: an older Landfall wrote it, or the registry was
//! unreachable at the time. It stays unpinned until its pods are replaced for another reason.

use super::objects::{FINGERPRINT, RESTART, slug};
use super::{App, ImageInfo, has_same_template};
use crate::job::is_job;
use crate::object::Object;
use crate::release::Inventory;

const IMAGE: &str = "/spec/template/spec/containers/0/image";
/// Older versions of Landfall recorded the digest in this annotation, not in the image name.
const IMAGE_DIGEST: &str = "landfall.dev/image-digest";

/// The revision that an edit starts from.
pub struct Previous<'a> {
    pub app: &'a App,
    /// As recorded in the revision.
    pub objects: &'a [Object],
    pub inventory: &'a Inventory,
    /// The app's Deployments in the cluster.
    pub live: &'a [Object],
}

impl App {
    /// The next revision's objects. A workload that the edit does not affect keeps its recorded pod template.
    pub fn objects_after(&self, previous: &Previous<'_>) -> Vec<Object> {
        let (mut objects, unchanged) = (self.objects(), previous.app.objects());
        for workload in objects.iter_mut().filter(|object| object.is_workload()) {
            let Some(recorded) = find_same(previous.objects, workload) else { continue };
            let is_unchanged = find_same(&unchanged, workload)
                .is_some_and(|unchanged| unchanged.at("spec.template") == workload.at("spec.template"));
            let is_kept = if is_job(workload) {
                // Any change to a Job's template would run it again.
                let is_same_run = annotation(recorded, RESTART) == annotation(workload, RESTART);
                is_unchanged
                    || is_same_run
                        && previous.inventory.get(recorded).is_some_and(|entry| entry.has_completed(recorded))
            } else {
                is_unchanged && self.config == previous.app.config && keeps_its_pods(recorded, workload, previous.live)
            };
            if is_kept {
                copy_template(recorded, workload);
            }
        }
        objects
    }

    /// Records the registry's current digest as the deployed one, if all of the app's `pods` already run it.
    pub fn record_running_digest(&mut self, info: &ImageInfo, pods: &[Object]) {
        let statuses = pods.iter().filter(|pod| !pod.is_terminating()).map(|pod| pod.at("status.containerStatuses"));
        let own = statuses.flat_map(|statuses| statuses.items()).filter(|status| {
            let name = status.key("name").text();
            self.settings.processes.keys().any(|kind| slug(kind) == name)
        });
        let mut running = own.filter_map(|status| status.key("imageID").nonempty()).peekable();
        // Container runtimes report either the index's digest or the manifest's.
        let is_same_digest = |id: &str| id.ends_with(&info.digest) || id.ends_with(&info.manifest);
        if running.peek().is_some() && running.all(is_same_digest) {
            self.settings.digest = Some(info.digest.clone());
        }
    }
}

/// Pins a workload's image to the digest in its annotation, if any, before a pod is copied from it.
pub fn pin_image(workload: &mut Object) {
    let pinned = pinned(image_of(workload), annotation(workload, IMAGE_DIGEST));
    workload.json_mut().pointer_mut(IMAGE).into_iter().for_each(|image| *image = pinned.as_str().into());
}

pub(super) fn image_of(workload: &Object) -> &str {
    workload.json().pointer(IMAGE).and_then(|image| image.as_str()).unwrap_or_default()
}

/// `repo:tag@digest`, unless the image already has a digest.
pub(super) fn pinned(image: &str, digest: Option<&str>) -> String {
    digest.filter(|_| !image.contains('@')).map_or_else(|| image.to_owned(), |digest| format!("{image}@{digest}"))
}

/// Whether the `live` Deployment has the `recorded` template, and is not about to start its first pod.
pub(super) fn keeps_its_pods(recorded: &Object, wanted: &Object, live: &[Object]) -> bool {
    find_same(live, recorded).is_some_and(|live| {
        let is_starting = live.at("spec.replicas").count() == 0 && wanted.at("spec.replicas").count() > 0;
        !is_starting && has_same_template(recorded, &Object::new(live.at("spec.template").0.clone()))
    })
}

pub(super) fn find_same<'a>(objects: &'a [Object], object: &Object) -> Option<&'a Object> {
    objects.iter().find(|other| (other.kind(), other.name()) == (object.kind(), object.name()))
}

/// Copies the parts of a pod template that depend on the image reference.
pub(super) fn copy_template(from: &Object, to: &mut Object) {
    to.set(&["spec", "template", "spec"], from.at("spec.template.spec").0.clone());
    for key in [FINGERPRINT, IMAGE_DIGEST] {
        to.set_or_remove(&["spec", "template", "metadata", "annotations", key], annotation(from, key));
    }
}

fn annotation<'a>(workload: &'a Object, key: &str) -> Option<&'a str> {
    workload.at("spec.template.metadata.annotations").key(key).nonempty()
}
