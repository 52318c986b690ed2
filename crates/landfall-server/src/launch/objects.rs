//! The objects of a job and of a service.

use std::collections::BTreeMap;
use std::time::Duration;

use landfall_core::container::{literal, reserve};
use landfall_core::nodes::tolerate;
use landfall_core::object::Object;
use landfall_core::secrets;
use serde_json::{Value, json};

use super::{Request, USER, helpers};
use crate::config::{Files, Identity, Profile, Services};
use crate::identifiers::hash;
use crate::workload::{MAIN_CONTAINER, PREFIX, WORKLOAD};

const DEFAULT_PORT: u16 = 8080;
const DEFAULT_GPU_RESOURCE: &str = "nvidia.com/gpu";
/// PID 1 ignores SIGTERM unless it has a handler, and then takes the whole grace period to stop.
const GRACE_PERIOD_SECONDS: u32 = 10;

pub(super) struct ObjectBuilder<'a> {
    pub(super) request: &'a Request,
    pub(super) identity: Identity<'a>,
    pub(super) profile: &'a Profile,
    /// The user's, and for a service also Jupyter's token.
    pub(super) variables: BTreeMap<String, String>,
}

impl ObjectBuilder<'_> {
    pub(super) fn secret(&self) -> Option<Object> {
        let variables = Some(&self.variables).filter(|variables| !variables.is_empty())?;
        let data: Value =
            variables.iter().map(|(name, value)| (name.clone(), secrets::encode(value.as_bytes()))).collect();
        Some(self.object("v1", "Secret", "data", data))
    }

    /// The deadline is set on the pod: a Job that exceeds its own deletes the pod, and the log with it.
    pub(super) fn job(&self, time_limit: Option<Duration>, files: &Files) -> Object {
        let mut pod = self.pod();
        let (has_upload, has_download) = (self.request.upload.is_some(), !self.request.effective_download().is_empty());
        if has_upload || has_download {
            helpers::add(&mut pod["spec"], files.helper_image(), self.profile, has_upload, has_download);
        }
        pod["spec"]["restartPolicy"] = "Never".into();
        pod["spec"]["activeDeadlineSeconds"] = json!(time_limit.map(|limit| limit.as_secs()));
        let spec = json!({"backoffLimit": self.request.retries.unwrap_or(0), "template": pod});
        self.object("batch/v1", "Job", "spec", spec)
    }

    pub(super) fn deployment(&self, services: &Services, pvc: Option<&Object>) -> Object {
        let mut pod = self.pod();
        let defaults = [("PORT", self.port().to_string()), ("LANDFALL_PATH", "/".to_owned())];
        let is_unset = |name: &str| !self.request.env.as_ref().is_some_and(|variables| variables.contains_key(name));
        let container = &mut pod["spec"]["containers"][0];
        container["env"] = defaults
            .iter()
            .filter(|(name, _)| is_unset(name))
            .map(|(name, value)| json!({"name": name, "value": value}))
            .collect();
        container["ports"] = json!([{"name": "http", "containerPort": self.port()}]);
        container["readinessProbe"] =
            json!(self.request.port.map(|_| json!({"tcpSocket": {"port": "http"}, "periodSeconds": 1})));
        if let Some((disk, pvc)) = services.disk.as_ref().zip(pvc) {
            container["volumeMounts"] = json!([{"name": "disk", "mountPath": disk.path}]);
            pod["spec"]["volumes"] = json!([{"name": "disk", "persistentVolumeClaim": {"claimName": pvc.name()}}]);
        }
        let spec = json!({
            "replicas": 1,
            "strategy": {"type": "Recreate"},
            "selector": {"matchLabels": self.labels()},
            "template": pod,
        });
        self.object("apps/v1", "Deployment", "spec", spec)
    }

    /// A user who launches a service of the same name again gets the same PVC.
    pub(super) fn pvc(&self, services: &Services) -> Option<Object> {
        let (disk, user) = (services.disk.as_ref()?, self.identity.user);
        let spec = json!({
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": disk.storage_class,
            "resources": {"requests": {"storage": disk.size}},
        });
        let name = self.request.name.as_deref().unwrap_or_default();
        let mut pvc = self.object("v1", "PersistentVolumeClaim", "spec", spec);
        pvc.set(&["metadata", "name"], format!("{PREFIX}-disk-{}", &hash(&[user, name])[..32]));
        pvc.set(&["metadata", "annotations"], json!({USER: user, "landfall.dev/service": name}));
        Some(pvc)
    }

    fn port(&self) -> u16 {
        self.request.port.map_or(DEFAULT_PORT, u16::from)
    }

    fn labels(&self) -> Value {
        json!({WORKLOAD: self.identity.id})
    }

    fn object(&self, api_version: &str, kind: &str, key: &str, content: Value) -> Object {
        let metadata = json!({"name": self.identity.name, "namespace": self.identity.namespace});
        Object::new(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, key: content}))
    }

    fn pod(&self) -> Value {
        let (request, profile) = (self.request, self.profile);
        let is_non_root = profile.non_root || profile.run_as_user.is_some();
        // Images that start as root commonly need the runtime's usual capabilities to become another user.
        let dropped = if is_non_root { "ALL" } else { "NET_RAW" };
        let command =
            request.effective_command().map(|words| words.iter().map(|word| literal(word)).collect::<Vec<_>>());
        let mut container = json!({
            "name": MAIN_CONTAINER,
            "image": request.image,
            "command": command,
            "envFrom": self.secret().map(|secret| json!([{"secretRef": {"name": secret.name()}}])),
            "securityContext": {
                "privileged": false,
                "allowPrivilegeEscalation": false,
                "capabilities": {"drop": [dropped]},
            },
        });
        reserve(&mut container, profile.memory.map(|memory| memory.0), profile.cpu.map(|cpu| cpu.0));
        if profile.gpu > 0 {
            container["resources"]["limits"][profile.gpu_resource.as_deref().unwrap_or(DEFAULT_GPU_RESOURCE)] =
                profile.gpu.to_string().into();
        }
        let user = profile.run_as_user;
        let mut pod = Object::new(json!({
            "metadata": {"labels": self.labels()},
            "spec": {
                "automountServiceAccountToken": false,
                // Service links would reveal every other user's services.
                "enableServiceLinks": false,
                "terminationGracePeriodSeconds": GRACE_PERIOD_SECONDS,
                "nodeSelector": profile.node_selector,
                "securityContext": {
                    "runAsNonRoot": is_non_root.then_some(true),
                    "runAsUser": user,
                    "runAsGroup": user,
                    "fsGroup": user,
                    "seccompProfile": {"type": "RuntimeDefault"},
                },
                "containers": [container],
            },
        }));
        profile.tolerations.iter().for_each(|toleration| tolerate(&mut pod, &toleration.0));
        pod.into_json()
    }
}
