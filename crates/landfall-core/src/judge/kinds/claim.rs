//! PersistentVolumeClaims.

use crate::judge::assessment::Assessment;
use crate::judge::pod::is_provisioning;
use crate::judge::{Case, Finding, answer};
use crate::object::Object;
use crate::quantity;
use crate::status::{CauseCode, State};

pub(super) fn rule(case: &mut Case<'_>) -> Assessment {
    match case.object.at("status.phase").text() {
        "Bound" => bound(case),
        "Lost" => case.fail(
            Finding::new(CauseCode::VolumeUnavailable, "its volume no longer exists")
                .hint("restore the PersistentVolume, or make a new claim"),
        ),
        _ if waits_for_a_pod(case) => {
            case.note("it binds when a pod first uses it");
            State::Ready.with("")
        }
        _ => pending(case),
    }
}

fn bound(case: &mut Case<'_>) -> Assessment {
    let claim = case.object;
    let errors = ["ControllerResizeError", "NodeResizeError", "ModifyVolumeError"];
    if let Some(condition) = errors.into_iter().find_map(|name| claim.condition_with(name, "True")) {
        let finding = Finding::new(CauseCode::VolumeUnavailable, "its volume cannot be changed").quoting(condition);
        case.report(finding.hint("ask for a size or attributes that the storage class can give"));
        return State::Progressing.with("resizing");
    }
    let is_up_to_the_node = claim.condition_with("FileSystemResizePending", "True").is_some();
    let is_at_work = |name| claim.condition_with(name, "True").is_some();
    if is_at_work("ModifyingVolume") || has_old_attributes(claim) {
        let event = case.cache.latest_event(claim, &["VolumeModifyFailed"]);
        let event = event.filter(|event| answer::is_after_the_spec(case, *event));
        let state = claim.at("status.modifyVolumeStatus.status").text();
        if event.is_some() || state != "InProgress" && !is_at_work("ModifyingVolume") && case.controller_is_overdue() {
            let finding = Finding::new(CauseCode::VolumeUnavailable, "its volume has not got its new attributes")
                .words(event.map_or(state, |event| event.message()))
                .hint("check that the VolumeAttributesClass exists, and that the driver can modify volumes");
            case.report(finding);
        }
        return State::Progressing.with("waiting to be modified");
    }
    if is_up_to_the_node {
        case.note("its file system grows when a pod next mounts it");
    } else if is_at_work("Resizing") || is_too_small(claim) {
        // `ExternalExpanding` only says that a resizer was asked for. One that fails may leave `Resizing` true.
        let failure = case.cache.latest_event(claim, &["VolumeResizeFailed"]);
        let request = case.cache.latest_event(claim, &["ExternalExpanding"]).filter(|_| !is_at_work("Resizing"));
        if let Some(event) = failure.filter(|event| answer::is_after_the_spec(case, *event)).or(request) {
            let finding = Finding::new(CauseCode::VolumeUnavailable, "its volume has not grown").words(event.message());
            case.report(finding.hint("check that the storage class's driver can expand volumes"));
        }
        return State::Progressing.with(if is_at_work("Resizing") { "resizing" } else { "waiting to be resized" });
    }
    State::Ready.with("bound")
}

/// Either the storage class or the events may be forbidden, so both are asked.
fn waits_for_a_pod(case: &Case<'_>) -> bool {
    let claim = case.object;
    let class = case.cache.find("storage.k8s.io", "StorageClass", None, claim.at("spec.storageClassName").text());
    let binds_late = match class {
        Some(class) => class.at("volumeBindingMode").text() == "WaitForFirstConsumer",
        None => case.cache.latest_event(claim, &["WaitForFirstConsumer", "WaitForPodScheduled"]).is_some(),
    };
    let is_chosen = claim.annotation("volume.kubernetes.io/selected-node").is_some();
    binds_late && !is_chosen && claim.at("spec.volumeName").nonempty().is_none()
}

fn pending(case: &mut Case<'_>) -> Assessment {
    let (claim, cache) = (case.object, case.cache);
    let event = cache.latest_event(claim, &["ProvisioningFailed", "FailedBinding", "VolumeMismatch"]);
    if event.is_some() || case.context.is_live && case.controller_is_overdue() {
        let event = event.or_else(|| cache.latest_event(claim, &["Provisioning", "ExternalProvisioning"]));
        let finding = Finding::new(CauseCode::VolumeUnavailable, "no volume is bound to it")
            .words(event.map_or("", |event| event.message()))
            .hint("check storageClassName, and that the class has a provisioner or a free volume");
        let pause = is_provisioning(cache, claim).then_some("while a provisioner makes the volume");
        case.report(Finding { pause, ..finding });
    }
    State::Progressing.with("waiting for a volume")
}

fn has_old_attributes(claim: &Object) -> bool {
    let wanted = claim.at("spec.volumeAttributesClassName").nonempty();
    wanted.is_some() && wanted != claim.at("status.currentVolumeAttributesClassName").nonempty()
}

fn is_too_small(claim: &Object) -> bool {
    let size = |path| quantity::parse(claim.at(path).text());
    size("status.capacity.storage")
        .zip(size("spec.resources.requests.storage"))
        .is_some_and(|(capacity, wanted)| capacity < wanted)
}
