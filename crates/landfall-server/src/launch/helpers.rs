//! Adds to a job's pod its working folder, and the helpers that fill and empty it.

use landfall_core::installation::USER;
use serde_json::{Value, json};

use crate::config::Profile;
use crate::workload::helper::{COLLECTOR, Helper, SIGNAL_FOLDER, STOPPED, UPLOADER, WORK_FOLDER};

pub(super) fn add(spec: &mut Value, image: &str, profile: &Profile, has_upload: bool, has_download: bool) {
    let work = json!({"name": "work", "mountPath": WORK_FOLDER});
    let mut main = spec["containers"][0].take();
    (main["workingDir"], main["volumeMounts"]) = (WORK_FOLDER.into(), json!([work]));
    let mut security = main["securityContext"].clone();
    if profile.non_root && profile.run_as_user.is_none() {
        security["runAsUser"] = USER.into();
    }
    let helper = |name: &str| {
        // It fails if it or the program is terminated, so that a job which is half done cannot succeed.
        let [released, stopped] = [name, STOPPED].map(Helper::signal_file);
        let script = format!("trap 'exit 1' TERM; until [ -e {released} ]; do sleep 0.2; done; [ ! -e {stopped} ]");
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
    // So the program can be stopped, and save its work, before its pod is deleted.
    spec["shareProcessNamespace"] = has_download.into();
    spec["initContainers"] = has_upload.then(|| helper(UPLOADER)).into_iter().collect();
    spec["containers"] = [main].into_iter().chain(has_download.then(|| helper(COLLECTOR))).collect();
}
