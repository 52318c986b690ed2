//! Adds to a job's pod its working folder, and the helpers that fill and empty it.

use landfall_core::installation::USER;
use serde_json::{Value, json};

use crate::config::Profile;
use crate::workload::helper::{COLLECTOR, Helper, SIGNAL_FOLDER, UPLOADER, WORK_FOLDER};

pub(super) fn add(spec: &mut Value, image: &str, profile: &Profile, has_upload: bool, has_download: bool) {
    let work = json!({"name": "work", "mountPath": WORK_FOLDER});
    let mut main = spec["containers"][0].take();
    (main["workingDir"], main["volumeMounts"]) = (WORK_FOLDER.into(), json!([work]));
    let mut security = main["securityContext"].clone();
    if profile.non_root && profile.run_as_user.is_none() {
        security["runAsUser"] = USER.into();
    }
    let helper = |name: &str| {
        // It fails if it is terminated, so that a job whose result is lost cannot succeed.
        let script = format!("trap 'exit 1' TERM; until [ -e {} ]; do sleep 0.2; done", Helper::signal_file(name));
        json!({
            "name": name,
            "image": image,
            "command": ["sh", "-c", script],
            "volumeMounts": [work, {"name": "signals", "mountPath": SIGNAL_FOLDER}],
            "resources": {"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"cpu": "1", "memory": "512Mi"}},
            "securityContext": security,
        })
    };
    spec["volumes"] = json!([{"name": "work", "emptyDir": {}}, {"name": "signals", "emptyDir": {}}]);
    spec["initContainers"] = has_upload.then(|| helper(UPLOADER)).into_iter().collect();
    spec["containers"] = [main].into_iter().chain(has_download.then(|| helper(COLLECTOR))).collect();
}
