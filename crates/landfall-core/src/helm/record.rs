//! Helm's record of one revision: JSON, gzipped and in Base64, in the Secret `sh.helm.release.v1.NAME.vN`.
//!
//! It is kept as the JSON that Helm wrote, so that fields which Landfall does not know survive.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use serde_json::json;

use super::crds::is_in_crds;
use super::{Occasion, SOURCE, read_output};
use crate::fault::Fault;
use crate::input::Manifest;
use crate::object::Object;
use crate::secrets;

/// On the Secret of a revision that Landfall has made. It is not a label, since Helm copies those to later revisions.
const WRITER: &str = "landfall.dev/written";
const MAX_SECRET_SIZE: usize = 1 << 20;
const MAX_JSON_SIZE: u64 = 256 << 20;

/// Selects the records of one release, or of all.
pub fn selector(release: Option<&str>) -> String {
    format!("owner=helm,name{}", release.map(|name| format!("={name}")).unwrap_or_default())
}

/// The metadata of a record's Secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HelmHead {
    pub secret: String,
    pub uid: String,
    pub version: String,
    pub number: u32,
    pub status: String,
    pub created: Option<Timestamp>,
    /// When its status was last set.
    pub modified: Option<Timestamp>,
    pub is_from_landfall: bool,
}

impl HelmHead {
    pub fn read(secret: &Object) -> Option<Self> {
        let modified = secret.label("modifiedAt").and_then(|it| Timestamp::from_second(it.parse().ok()?).ok());
        Some(Self {
            secret: secret.name().to_owned(),
            uid: secret.uid().to_owned(),
            version: secret.resource_version().to_owned(),
            number: secret.label("version")?.parse().ok()?,
            status: secret.label("status")?.to_owned(),
            created: secret.created(),
            modified: modified.or(secret.created()),
            is_from_landfall: secret.annotation(WRITER).is_some(),
        })
    }

    pub fn is_pending(&self) -> bool {
        self.status.starts_with("pending") || self.status == "uninstalling"
    }

    pub fn was_deployed(&self) -> bool {
        matches!(self.status.as_str(), "deployed" | "superseded")
    }
}

#[derive(Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct HelmRelease(Object);

/// Prints nothing of the record, which holds Secrets.
impl std::fmt::Debug for HelmRelease {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("HelmRelease")
    }
}

impl HelmRelease {
    /// From the output of a dry run, which a plugin may have started with lines of its own.
    pub fn of_dry_run(output: &[u8]) -> Option<Self> {
        let json = output.split(|byte| *byte == b'\n').rfind(|line| line.starts_with(b"{"))?;
        serde_json::from_slice(json).ok().map(Self).filter(|release| release.0.at("name").exists())
    }

    pub fn unpack(secret: &Object) -> Result<Self, Fault> {
        let read = || {
            let packed = secrets::decode(str::from_utf8(&secrets::decode(secret.at("data.release").text())?).ok()?)?;
            let mut json = Vec::new();
            GzDecoder::new(packed.as_slice()).take(MAX_JSON_SIZE).read_to_end(&mut json).ok()?;
            serde_json::from_slice(&json).ok().map(Self)
        };
        read().ok_or_else(|| {
            Fault::new(format!("Helm's record in secret/{} is damaged", secret.name()))
                .with_hint("restore it from a backup, or delete that Secret to discard the revision")
        })
    }

    pub fn pack(&self, now: Timestamp) -> Object {
        let (name, number) = (self.0.at("name").text(), self.0.at("version").count());
        let labels = json!({"owner": "helm", "name": name, "status": self.status(), "version": number.to_string(),
            "modifiedAt": now.as_second().to_string()});
        let metadata = json!({"name": format!("sh.helm.release.v1.{name}.v{number}"),
            "namespace": self.0.at("namespace").0, "labels": labels, "annotations": {WRITER: "true"}});
        let data = json!({"release": secrets::encode(self.encoded().as_bytes())});
        Object::new(
            json!({"apiVersion": "v1", "kind": "Secret", "type": "helm.sh/release.v1", "metadata": metadata, "data": data}),
        )
    }

    fn encoded(&self) -> String {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
        // Writing to memory cannot fail.
        let _ = encoder.write_all(self.0.json().to_string().as_bytes());
        secrets::encode(&encoder.finish().unwrap_or_default())
    }

    /// Makes it fit in a Secret, with room for its status. Returns whether that took dropping the chart's files.
    pub fn shrink(&mut self) -> Result<bool, Fault> {
        let fits = |release: &Self| release.encoded().len() + 2048 < MAX_SECRET_SIZE;
        if fits(self) {
            return Ok(false);
        }
        ["files", "templates", "schema"].into_iter().for_each(|part| drop(self.0.remove(&["chart", part])));
        fits(self).then_some(true).ok_or_else(|| {
            Fault::new("what the chart renders does not fit in Helm's record, which holds 1 MiB")
                .with_hint("split the chart, or pipe helm template to landfall apply -f -")
        })
    }

    pub fn status(&self) -> &str {
        self.0.at("info.status").text()
    }

    pub fn description(&self) -> &str {
        self.0.at("info.description").text()
    }

    pub fn time(&self) -> Option<Timestamp> {
        self.0.at("info.last_deployed").time()
    }

    pub fn notes(&self) -> Option<&str> {
        self.0.at("info.notes").nonempty()
    }

    /// `shop-1.2.0`
    pub fn chart(&self) -> String {
        format!("{}-{}", self.0.at("chart.metadata.name").text(), self.0.at("chart.metadata.version").text())
    }

    /// False for the stand-in of a chart that Helm could not render against the cluster.
    pub fn has_chart(&self) -> bool {
        self.0.at("chart").exists()
    }

    /// The user's values, as JSON.
    pub fn values(&self) -> String {
        self.0.at("config").present().map_or_else(|| "{}".to_owned(), |values| values.0.to_string())
    }

    /// Whether Helm itself would stop at a conflict with another field manager.
    pub fn is_applied_server_side(&self) -> bool {
        self.0.at("apply_method").text() == "ssa"
    }

    pub fn has_values(&self) -> bool {
        self.0.at("config").entries().next().is_some()
    }

    /// Its objects, and then its hooks.
    pub fn manifests(&self, suffix: &str) -> (Vec<Manifest>, Vec<Fault>) {
        let hooks = self.0.at("hooks").items();
        let hooks =
            hooks.map(|hook| format!("\n---\n{SOURCE}{}\n{}", hook.key("path").text(), hook.key("manifest").text()));
        read_output(&(self.0.at("manifest").text().to_owned() + &hooks.collect::<String>()), suffix, |path| {
            !is_in_crds(path)
        })
    }

    /// Whether both have rendered the same, from the same chart and values.
    pub fn has_same_content(&self, other: &Self) -> bool {
        let hooks =
            |release: &Self| Vec::from_iter(release.0.at("hooks").items().map(|it| it.key("manifest").0.clone()));
        let [own, others] = [self, other].map(|release| release.0.root());
        own.key("manifest") == others.key("manifest")
            && hooks(self) == hooks(other)
            && own.key("config").entries().eq(others.key("config").entries())
            && self.chart() == other.chart()
            && own.at("chart.metadata.appVersion") == others.at("chart.metadata.appVersion")
    }

    /// Makes it a new revision, which is pending. That status is also Helm's lock.
    pub fn begin(&mut self, number: u32, occasion: Occasion, restores: Option<u32>, now: Timestamp) {
        let (status, description) = match (occasion, restores) {
            (_, Some(number)) => ("pending-rollback", format!("Rollback to {number}")),
            (Occasion::Install, _) => ("pending-install", "Initial install underway".to_owned()),
            _ => ("pending-upgrade", "Preparing upgrade".to_owned()),
        };
        self.0.set(&["version"], number);
        self.0.set(&["info", "last_deployed"], now.to_string());
        self.set_status(status, Some(description));
    }

    /// Ends a pending revision, with the descriptions that Helm would give it.
    pub fn end(&mut self, failure: Option<&str>) {
        let action = match self.status() {
            "pending-install" => "Install",
            "pending-rollback" => "Rollback",
            _ => "Upgrade",
        };
        match failure {
            Some(why) => self.set_status("failed", Some(format!("{action} failed: {why}"))),
            None => self.set_status("deployed", (action != "Rollback").then(|| format!("{action} complete"))),
        }
    }

    pub fn set_status(&mut self, status: &str, description: Option<String>) {
        self.0.set(&["info", "status"], status);
        description.into_iter().for_each(|text| self.0.set(&["info", "description"], text));
    }
}
