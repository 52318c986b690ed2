//! Stores release records in Secrets.
//!
//! The head Secret holds the revision and the start of the compressed body. Part Secrets hold the rest. Parts are named
//! after their content and written first, so writing the head switches to them atomically.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Inventory, Record, Revision};
use crate::fault::Fault;
use crate::helm::is_hook;
use crate::name::short_hash;
use crate::object::Object;
use crate::wording::shell_word;
use crate::{input, secrets};

/// A record has format 2 only with `rolledBackTo`: a reader of format 1 would take that revision for the current one.
const FORMAT: u32 = 2;
const TYPE: &str = "landfall.dev/release";
const FORMAT_LABEL: &str = "landfall.dev/format";
const RELEASE_LABEL: &str = "landfall.dev/record-of";
const REVISION_LABEL: &str = "landfall.dev/revision";
const VERDICT_LABEL: &str = "landfall.dev/verdict";
const UNJUDGED_LABEL: &str = "landfall.dev/unjudged";
const ROLLBACK_LABEL: &str = "landfall.dev/restores";
const ROLLED_BACK_LABEL: &str = "landfall.dev/rolled-back-to";
const PART_LABEL: &str = "landfall.dev/part";

/// A Secret holds 1 MiB. The other half is for the revision and its causes.
const PART_SIZE: usize = 512 << 10;
/// Well above the largest input, with its inventory and the originals of adopted objects.
const MAX_BODY_SIZE: u64 = 512 << 20;

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    #[serde(flatten)]
    revision: Revision,
    /// The digest of the whole compressed body.
    digest: String,
    /// The number of part Secrets.
    parts: usize,
}

#[derive(Serialize, Deserialize)]
struct Body {
    manifests: Vec<Object>,
    inventory: Inventory,
}

/// The metadata of one of a record's Secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    pub secret: String,
    pub uid: String,
    /// The revision number.
    pub number: u32,
    /// The revision was seen to land.
    pub is_good: bool,
    /// It succeeded without a wait, and has not been seen healthy since.
    pub is_unjudged: bool,
    pub is_rollback: bool,
    /// See [`Revision::rolled_back_to`].
    pub rolled_back_to: Option<u32>,
    /// This Secret is a part, not the head.
    pub is_part: bool,
    /// The Secret's `resourceVersion`.
    pub version: String,
    pub created: Option<Timestamp>,
    /// For a chart, the UID of Helm's record of the revision. That owns this Secret, so it goes with `helm uninstall`.
    pub owner: Option<String>,
}

impl Head {
    /// Reads the labels of a Secret that [`selector`] matched.
    pub fn read(secret: &Object) -> Result<Self, Fault> {
        let owner = secret.at("metadata.ownerReferences").find("kind", "Secret");
        let number_in = |label| secret.label(label).and_then(|text| text.parse::<u32>().ok());
        match (number_in(FORMAT_LABEL), number_in(REVISION_LABEL)) {
            (Some(format), _) if format > FORMAT => Err(too_new(secret, format)),
            (Some(_), Some(number)) => Ok(Self {
                secret: secret.name().to_owned(),
                uid: secret.uid().to_owned(),
                number,
                is_good: secret.label(VERDICT_LABEL) == Some("succeeded") && secret.label(UNJUDGED_LABEL).is_none(),
                is_unjudged: secret.label(UNJUDGED_LABEL).is_some(),
                is_rollback: secret.label(ROLLBACK_LABEL).is_some(),
                rolled_back_to: number_in(ROLLED_BACK_LABEL),
                is_part: secret.label(PART_LABEL).is_some(),
                version: secret.resource_version().to_owned(),
                created: secret.created(),
                owner: owner.map(|it| it.key("uid").text().into()),
            }),
            _ => Err(damaged(secret, "its labels are not Landfall's")),
        }
    }
}

/// Selects one release's Secrets, or with `None` those of all releases.
pub fn selector(release: Option<&str>) -> String {
    release.map_or_else(|| RELEASE_LABEL.to_owned(), |name| format!("{RELEASE_LABEL}={name}"))
}

pub fn release_of(secret: &Object) -> &str {
    secret.label(RELEASE_LABEL).unwrap_or_default()
}

pub struct Stored {
    /// Must be written after the parts.
    pub head: Object,
    pub parts: Vec<Object>,
}

impl Record {
    pub fn pack(&self) -> std::io::Result<Stored> {
        let mut encoder = std::io::BufWriter::new(GzEncoder::new(Vec::new(), Compression::default()));
        let manifests = self.manifests.iter().chain(&self.hooks).cloned().collect();
        serde_json::to_writer(&mut encoder, &Body { manifests, inventory: self.inventory.clone() })?;
        encoder.flush()?;
        let body = encoder.into_inner()?.finish()?;
        let mut chunks = body.chunks(PART_SIZE).map(secrets::encode);
        let first = chunks.next().unwrap_or_default();
        let format = if self.revision.rolled_back_to.is_some() { FORMAT } else { 1 };
        let header = Header { format, revision: self.revision.clone(), digest: digest(&body), parts: chunks.len() };
        let secret = |name: String, (label, value): (&str, String), data| {
            let Revision { release, namespace, number, .. } = &self.revision;
            let (format, number) = (format.to_string(), number.to_string());
            let labels = json!({FORMAT_LABEL: format, RELEASE_LABEL: release, REVISION_LABEL: number, label: value});
            let metadata = json!({"name": name, "namespace": namespace, "labels": labels});
            Object::new(json!({"apiVersion": "v1", "kind": "Secret", "type": TYPE, "metadata": metadata, "data": data}))
        };
        let parts = header
            .part_names()
            .zip(chunks)
            .map(|(name, chunk)| secret(name, (PART_LABEL, "true".to_owned()), json!({"body": chunk})));
        let verdict = self.revision.outcome.map_or_else(|| "pending".to_owned(), |outcome| outcome.to_string());
        let data = json!({"header": secrets::encode(&serde_json::to_vec(&header)?), "body": first});
        let mut head = secret(header.name(), (VERDICT_LABEL, verdict), data);
        let mut label = |key, value: Option<String>| head.set_or_remove(&["metadata", "labels", key], value);
        label(UNJUDGED_LABEL, self.revision.is_unjudged.then(|| "true".to_owned()));
        label(ROLLBACK_LABEL, self.revision.restores.map(|number| number.to_string()));
        label(ROLLED_BACK_LABEL, self.revision.rolled_back_to.map(|number| number.to_string()));
        Ok(Stored { parts: parts.collect(), head })
    }
}

impl Header {
    fn read(head: &Object) -> Result<Self, Fault> {
        let json = secrets::decode(head.at("data.header").text()).unwrap_or_default();
        let format =
            serde_json::from_slice::<serde_json::Value>(&json).ok().and_then(|header| header["format"].as_u64());
        if let Some(format) = format.filter(|format| *format > FORMAT.into()) {
            return Err(too_new(head, format));
        }
        let header: Self = serde_json::from_slice(&json).map_err(|_| damaged(head, "its header cannot be read"))?;
        let is_plausible = header.name() == head.name() && header.parts as u64 <= MAX_BODY_SIZE / PART_SIZE as u64;
        if is_plausible { Ok(header) } else { Err(damaged(head, "its header belongs to another record")) }
    }

    fn name(&self) -> String {
        format!("landfall.{}.v{}", self.revision.release, self.revision.number)
    }

    fn part_names(&self) -> impl Iterator<Item = String> {
        (1..=self.parts).map(|index| format!("{}.{}.{index}", self.name(), self.digest.get(..12).unwrap_or_default()))
    }
}

pub fn unpack_revision(head: &Object) -> Result<Revision, Fault> {
    Header::read(head).map(|header| header.revision)
}

pub fn part_names(head: &Object) -> Result<Vec<String>, Fault> {
    Ok(Header::read(head)?.part_names().collect())
}

pub fn unpack(head: &Object, parts: &[Object]) -> Result<Record, Fault> {
    let header = Header::read(head)?;
    let chunk = |secret: &Object| secrets::decode(secret.at("data.body").text()).unwrap_or_default();
    let body = [head].into_iter().chain(parts).map(chunk).collect::<Vec<_>>().concat();
    if digest(&body) != header.digest {
        return Err(damaged(head, "its content is incomplete, or has been changed"));
    }
    let Body { manifests, mut inventory } =
        read_body(&body).ok_or_else(|| damaged(head, "its content cannot be read"))?;
    let (hooks, manifests): (Vec<Object>, _) = manifests.into_iter().partition(is_hook);
    // The first releases kept hooks in the inventory.
    hooks.iter().for_each(|hook| inventory.forget(&hook.reference()));
    Ok(Record { revision: header.revision, manifests, hooks, helm: None, inventory })
}

fn read_body(compressed: &[u8]) -> Option<Body> {
    let mut json = Vec::new();
    GzDecoder::new(compressed).take(MAX_BODY_SIZE).read_to_end(&mut json).ok()?;
    let mut deserializer = serde_json::Deserializer::from_slice(&json);
    // Input may be nested as deeply as serde_json allows, and the record adds a few levels.
    deserializer.disable_recursion_limit();
    (input::JsonSize::of(&json).depth <= 2 * input::MAX_DEPTH).then(|| Body::deserialize(&mut deserializer).ok())?
}

pub(super) fn digest(bytes: &[u8]) -> String {
    short_hash(bytes, 32)
}

fn damaged(secret: &Object, why: &str) -> Fault {
    let (namespace, name) = (shell_word(secret.namespace().unwrap_or_default()), shell_word(secret.name()));
    Fault::new(format!("the release record in secret/{} is damaged: {why}", secret.name())).with_hint(format!(
        "restore it from a backup, or discard that revision with kubectl delete secret -n {namespace} {name}"
    ))
}

fn too_new(secret: &Object, format: impl std::fmt::Display) -> Fault {
    Fault::new(format!(
        "the release record in secret/{} has the newer format {format}, and this Landfall reads {FORMAT}",
        secret.name()
    ))
    .with_hint("upgrade Landfall")
}
