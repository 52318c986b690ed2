//! A process type's disk: a PersistentVolumeClaim that one node holds at a time.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::objects::slug;
use super::{App, WEB};
use crate::fault::{Fault, InvalidValue};
use crate::installation::USER;
use crate::object::{Object, ObjectRef};
use crate::plan::STAGE;
use crate::size::Memory;

/// A persistent disk. It is parsed from `PATH:SIZE` or `PATH:SIZE:CLASS`, like `/data:10GB`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Disk {
    /// Where it is mounted.
    pub path: String,
    /// Its size.
    pub size: Memory,
    /// Its StorageClass, unless that is the cluster's default.
    pub storage_class: Option<String>,
}

impl FromStr for Disk {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let mut parts = text.splitn(3, ':');
        match (parts.next(), parts.next(), parts.next()) {
            (Some(path), Some(size), class) if path.starts_with('/') && path != "/" && class != Some("") => {
                Ok(Self { path: path.to_owned(), size: size.parse()?, storage_class: class.map(str::to_owned) })
            }
            _ => Err(InvalidValue::new("a disk is PATH:SIZE or PATH:SIZE:CLASS, like /data:10GB")),
        }
    }
}

impl App {
    /// The process types that have a disk, with its PVC.
    pub fn disk_claims(&self, namespace: &str) -> Vec<(String, ObjectRef)> {
        let claim = |kind| ObjectRef::new("v1", "PersistentVolumeClaim", Some(namespace), &self.claim_name(kind));
        self.disks().map(|(kind, _)| (kind.to_owned(), claim(kind))).collect()
    }

    /// A PVC cannot shrink, so it may be larger than the settings that a rollback has restored.
    pub fn record_disk_size(&mut self, kind: &str, pvc: &Object) {
        let bytes = crate::quantity::parse(pvc.at("spec.resources.requests.storage").text());
        let bytes = bytes.and_then(|milli| u64::try_from(milli / 1000).ok()?.checked_next_multiple_of(1024));
        if let Some(disk) = self.settings.processes.get_mut(kind).and_then(|process| process.disk.as_mut()) {
            disk.size = bytes.filter(|bytes| *bytes > disk.size.bytes()).map_or(disk.size, Memory::of_bytes);
        }
    }

    /// The disk of the release command and the scheduled commands: that of `web`, or else the only one.
    pub(super) fn shared_disk(&self) -> Option<(&str, &Disk)> {
        self.disks().find(|(kind, _)| *kind == WEB || self.disks().count() == 1)
    }

    pub(super) fn claims(&self) -> impl Iterator<Item = Object> {
        self.disks().map(|(kind, disk)| {
            let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": disk.size.to_string()}}});
            let mut pvc = self.object("v1", "PersistentVolumeClaim", &self.claim_name(kind), json!({"spec": spec}));
            disk.storage_class.iter().for_each(|class| pvc.set(&["spec", "storageClassName"], class.as_str()));
            pvc.set(&["metadata", "annotations", STAGE], "-2");
            pvc
        })
    }

    pub(super) fn mount(&self, template: &mut Object, (kind, disk): (&str, &Disk)) {
        template.json_mut()["spec"]["containers"][0]["volumeMounts"] =
            json!([{"name": "disk", "mountPath": disk.path}]);
        let volume = json!({"name": "disk", "persistentVolumeClaim": {"claimName": self.claim_name(kind)}});
        template.set(&["spec", "volumes"], json!([volume]));
        // A new volume belongs to root, and the image's user may be another.
        template.set(&["spec", "securityContext"], json!({"fsGroup": USER, "fsGroupChangePolicy": "OnRootMismatch"}));
        // Each pod joins those that use the disk. The scheduler lets the first go anywhere, since it matches its own term.
        let label = format!("disk.landfall.dev/{}", slug(kind));
        let term =
            json!({"labelSelector": {"matchLabels": {&label: self.name}}, "topologyKey": "kubernetes.io/hostname"});
        template.set(&["metadata", "labels", &label], self.name.as_str());
        template
            .set(&["spec", "affinity", "podAffinity", "requiredDuringSchedulingIgnoredDuringExecution"], json!([term]));
    }

    pub(super) fn disk_faults(&self) -> impl Iterator<Item = Fault> {
        let is_replicated =
            |kind: &&str| self.settings.processes[*kind].autoscaling.is_some() || self.count(kind).number() > 1;
        self.disks().map(|(kind, _)| kind).filter(is_replicated).map(|kind| {
            Fault::new(format!("{kind} cannot have both a disk and more than one replica"))
                .with_hint(format!("scale it to 1, or deploy with --disk {kind}=none"))
        })
    }

    pub(super) fn disks(&self) -> impl Iterator<Item = (&str, &Disk)> {
        self.settings.processes.iter().filter_map(|(kind, process)| Some((kind.as_str(), process.disk.as_ref()?)))
    }

    fn claim_name(&self, kind: &str) -> String {
        format!("{}-{}-disk", self.name, slug(kind))
    }
}
