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
                .hint("restore the PersistentVolume, or create a new PersistentVolumeClaim"),
        ),
        _ if waits_for_first_consumer(case) => {
            case.note("it binds when a pod first uses it");
            State::Ready.with("")
        }
        _ => pending(case),
    }
}

fn bound(case: &mut Case<'_>) -> Assessment {
    let pvc = case.object;
    let errors = ["ControllerResizeError", "NodeResizeError", "ModifyVolumeError"];
    if let Some(condition) = errors.into_iter().find_map(|name| pvc.condition_with(name, "True")) {
        let finding = Finding::new(CauseCode::VolumeUnavailable, "its volume cannot be changed").quoting(condition);
        case.report(finding.hint("ask for a size or attributes that the storage class can give"));
        return State::Progressing.with("resizing");
    }
    let has_condition = |name| pvc.condition_with(name, "True").is_some();
    if has_condition("ModifyingVolume") || has_old_attributes(pvc) {
        let event = case.cache.latest_event(pvc, &["VolumeModifyFailed"]);
        let event = event.filter(|event| answer::is_after_the_spec(case, *event));
        let state = pvc.at("status.modifyVolumeStatus.status").text();
        if event.is_some() || state != "InProgress" && !has_condition("ModifyingVolume") && case.controller_is_overdue()
        {
            let finding = Finding::new(CauseCode::VolumeUnavailable, "its volume does not have its new attributes")
                .detail(event.map_or(state, |event| event.message()))
                .hint("check that the VolumeAttributesClass exists, and that the driver can modify volumes");
            case.report(finding);
        }
        return State::Progressing.with("waiting to be modified");
    }
    if has_condition("FileSystemResizePending") {
        case.note("its file system grows when a pod next mounts it");
    } else if has_condition("Resizing") || is_too_small(pvc) {
        // `ExternalExpanding` only says that a resizer was asked for. One that fails may leave `Resizing` true.
        let failure = case.cache.latest_event(pvc, &["VolumeResizeFailed"]);
        let request = case.cache.latest_event(pvc, &["ExternalExpanding"]).filter(|_| !has_condition("Resizing"));
        if let Some(event) = failure.filter(|event| answer::is_after_the_spec(case, *event)).or(request) {
            let finding =
                Finding::new(CauseCode::VolumeUnavailable, "its volume has not grown").detail(event.message());
            case.report(finding.hint("check that the storage class's driver can expand volumes"));
        }
        return State::Progressing.with(if has_condition("Resizing") { "resizing" } else { "waiting to be resized" });
    }
    State::Ready.with("bound")
}

/// RBAC may forbid reading either StorageClasses or events, so both are tried.
fn waits_for_first_consumer(case: &Case<'_>) -> bool {
    let pvc = case.object;
    let class = case.cache.find("storage.k8s.io", "StorageClass", None, pvc.at("spec.storageClassName").text());
    let binds_late = match class {
        Some(class) => class.at("volumeBindingMode").text() == "WaitForFirstConsumer",
        None => case.cache.latest_event(pvc, &["WaitForFirstConsumer", "WaitForPodScheduled"]).is_some(),
    };
    let is_chosen = pvc.annotation("volume.kubernetes.io/selected-node").is_some();
    binds_late && !is_chosen && pvc.at("spec.volumeName").nonempty().is_none()
}

fn pending(case: &mut Case<'_>) -> Assessment {
    let (pvc, cache) = (case.object, case.cache);
    let event = cache.latest_event(pvc, &["ProvisioningFailed", "FailedBinding", "VolumeMismatch"]);
    if event.is_some() || case.context.is_live && case.controller_is_overdue() {
        let event = event.or_else(|| cache.latest_event(pvc, &["Provisioning", "ExternalProvisioning"]));
        let finding = Finding::new(CauseCode::VolumeUnavailable, "no volume is bound to it")
            .detail(event.map_or("", |event| event.message()))
            .hint("check storageClassName, and that the class has a provisioner or a free volume");
        let pause = is_provisioning(cache, pvc).then_some("while a provisioner makes the volume");
        case.report(Finding { pause, ..finding });
    }
    State::Progressing.with("waiting for a volume")
}

fn has_old_attributes(pvc: &Object) -> bool {
    let wanted = pvc.at("spec.volumeAttributesClassName").nonempty();
    wanted.is_some() && wanted != pvc.at("status.currentVolumeAttributesClassName").nonempty()
}

fn is_too_small(pvc: &Object) -> bool {
    let size = |path| quantity::parse(pvc.at(path).text());
    size("status.capacity.storage")
        .zip(size("spec.resources.requests.storage"))
        .is_some_and(|(capacity, wanted)| capacity < wanted)
}
