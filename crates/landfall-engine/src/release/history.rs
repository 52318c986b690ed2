//! Reading and writing one release's records.

use std::sync::Arc;

use landfall_core::fault::Fault;
use landfall_core::object::Object;
use landfall_core::plan::{ReleaseName, unchanged};
use landfall_core::release::{Head, Record, Stored, expired, part_names, selector, unpack, unpack_revision};
use landfall_core::resource::Resource;
use landfall_core::wording::listed;
use landfall_runtime::api::{Error, Request};
use landfall_runtime::lock;
use landfall_runtime::session::{Session, Stop};
use serde_json::json;

pub(crate) struct History {
    session: Arc<Session>,
    pub(crate) release: ReleaseName,
    /// Sorted by revision.
    secrets: Vec<Head>,
    /// The authenticated username, once the release is locked.
    pub(crate) user: String,
}

/// The metadata of the Secrets of one release, or of all; in one namespace, or in all.
pub(super) async fn find_secrets(
    session: &Session,
    namespace: Option<&str>,
    release: Option<&str>,
) -> Result<Vec<Object>, Error> {
    let request =
        Request::collection(&Resource::secrets(), namespace).with("labelSelector", selector(release)).metadata_list();
    session.client.list(&Resource::secrets(), request, Some).await
}

impl History {
    pub(crate) async fn open(session: &Arc<Session>, release: ReleaseName) -> Result<Self, Stop> {
        let found = find_secrets(session, Some(&release.namespace), Some(&release.name)).await?;
        Ok(Self::of(session, release, &found)?)
    }

    pub(super) fn of(session: &Arc<Session>, release: ReleaseName, found: &[Object]) -> Result<Self, Fault> {
        let mut secrets = found.iter().map(Head::read).collect::<Result<Vec<_>, _>>()?;
        secrets.sort_by_key(|head| head.number);
        Ok(Self { session: session.clone(), release, secrets, user: String::new() })
    }

    /// The stored revisions, oldest first.
    pub(crate) fn heads(&self) -> impl DoubleEndedIterator<Item = &Head> {
        self.secrets.iter().filter(|head| !head.is_part)
    }

    pub(crate) fn last_good(&self) -> Option<u32> {
        self.heads().rfind(|head| head.is_good).map(|head| head.number)
    }

    pub(crate) fn not_found(&self) -> Fault {
        let ReleaseName { name, namespace } = &self.release;
        Fault::new(format!("there is no release {name:?} in the namespace {namespace:?}"))
            .with_hint("landfall list -A shows the releases")
    }

    pub(crate) async fn read_latest(&self) -> Result<Option<Record>, Stop> {
        match self.heads().next_back() {
            Some(head) => self.read(head.number).await.map(Some),
            None => Ok(None),
        }
    }

    pub(crate) async fn read(&self, number: u32) -> Result<Record, Stop> {
        let not_kept = || {
            let fault = Fault::new(format!("the release {:?} has no revision {number}", self.release.name));
            fault.with_hint(format!("it has {}", listed(self.heads().rev().map(|head| head.number))))
        };
        let name = &self.heads().find(|head| head.number == number).ok_or_else(not_kept)?.secret;
        let mut head = self.get(name).await?.ok_or_else(not_kept)?;
        loop {
            let mut parts = Vec::new();
            for part in part_names(&head)? {
                parts.extend(self.get(&part).await?);
            }
            let fault = match unpack(&head, &parts) {
                Ok(record) => return Ok(record),
                Err(fault) => fault,
            };
            // Without the Lease, the record may have been replaced between reading its head and its parts.
            head =
                self.get(name).await?.filter(|now| now.resource_version() != head.resource_version()).ok_or(fault)?;
        }
    }

    /// Acquires the release's Lease. Returns false if that fails, or if the records have changed since they were read.
    pub(crate) async fn lock(&mut self) -> Result<bool, Stop> {
        self.user = username(&self.session).await;
        if !lock::is_held(&self.session) {
            let host =
                std::env::var("HOSTNAME").or_else(|_| std::fs::read_to_string("/etc/hostname")).unwrap_or_default();
            let place = if host.trim().is_empty() { String::new() } else { format!(" on {}", host.trim()) };
            let holder =
                format!("{}{place} (process {}, operation {})", self.user, std::process::id(), self.session.id);
            if !super::lock_of(&self.release)
                .acquire(&self.session, &holder)
                .await
                .map_err(|error| self.refused("locked", error))?
            {
                return Ok(false);
            }
        }
        Ok(Self::open(&self.session, self.release.clone()).await?.secrets == self.secrets)
    }

    /// Creates or updates a revision's record.
    pub(crate) async fn save(&mut self, record: &Record) -> Result<(), Stop> {
        let Stored { head, parts } =
            record.pack().map_err(|error| Fault::new(format!("the release cannot be recorded: {error}")))?;
        let number = record.revision.number;
        let mut written = Vec::new();
        for secret in parts.iter().chain([&head]) {
            written.push(Head::read(&self.put(secret).await.map_err(|error| self.refused("recorded", error))?)?);
        }
        let (superseded, others) =
            std::mem::take(&mut self.secrets).into_iter().partition(|head| head.number == number);
        self.secrets = [others, written].concat();
        self.secrets.sort_by_key(|head| head.number);
        for part in superseded as Vec<Head> {
            if !self.secrets.iter().any(|head| head.secret == part.secret) {
                self.delete(&part).await?;
            }
        }
        Ok(())
    }

    /// Deletes expired revisions. One that cannot be parsed is left for inspection.
    pub(crate) async fn trim(&mut self) -> Result<(), Stop> {
        for number in expired(&self.secrets) {
            let Some(name) = self.heads().find(|head| head.number == number).map(|head| head.secret.clone()) else {
                continue;
            };
            match self.get(&name).await?.as_ref().map(unpack_revision) {
                Some(Err(fault)) => self.session.events.note(fault.to_string()),
                _ => self.forget(|head| head.number == number).await?,
            }
        }
        Ok(())
    }

    /// Deletes records: the oldest first, so that the inventory goes last, and each head before its parts.
    pub(crate) async fn forget(&mut self, is_chosen: impl Fn(&Head) -> bool) -> Result<(), Error> {
        let mut chosen: Vec<Head> = self.secrets.extract_if(.., |head| is_chosen(head)).collect();
        chosen.sort_by_key(|head| (head.number, head.is_part));
        for head in &chosen {
            self.delete(head).await?;
        }
        Ok(())
    }

    /// Overwrites only Secrets that this history has read: any other is somebody else's, or damaged.
    async fn put(&self, secret: &Object) -> Result<Object, Error> {
        let request = match self.secrets.iter().find(|head| head.secret == secret.name()) {
            None => Request::create(&Resource::secrets(), secret),
            Some(known) => {
                let set = |path, value| json!({"op": "replace", "path": path, "value": value});
                let (labels, data) = (secret.at("metadata.labels").0, secret.at("data").0);
                let steps = [unchanged(&known.version), set("/metadata/labels", labels), set("/data", data)];
                Request::patch(&Resource::secrets(), secret, &json!(steps))
            }
        };
        match self.session.client.call(request).await {
            // An earlier attempt may have succeeded, with its response lost.
            Err(error) if error.code() == Some(409) => {
                self.get(secret.name()).await?.filter(|stored| stored.at("data") == secret.at("data")).ok_or(error)
            }
            reply => reply?.object(),
        }
    }

    async fn get(&self, name: &str) -> Result<Option<Object>, Error> {
        self.session.client.find(Request::object(&Resource::secrets(), Some(&self.release.namespace), name)).await
    }

    async fn delete(&self, head: &Head) -> Result<(), Error> {
        let secret = Object(json!({"metadata": {"name": head.secret, "namespace": head.namespace, "uid": head.uid}}));
        match self.session.client.call(Request::delete(&Resource::secrets(), &secret, json!({}))).await {
            Err(error) if matches!(error.code(), Some(404 | 409)) => Ok(()),
            reply => reply.map(drop),
        }
    }

    fn refused(&self, verb: &str, error: Error) -> Stop {
        let Some(refusal) = error.refusal() else { return error.into() };
        let hint = match refusal.code {
            404 => "--create-namespace creates the namespace",
            409 => "a Secret of that name is in the way, or is a record that has been damaged",
            _ => "a release needs permission to write Secrets and a Lease in its namespace",
        };
        Fault::new(format!("the release {:?} cannot be {verb}: {refusal}", self.release.name)).with_hint(hint).into()
    }
}

async fn username(session: &Session) -> String {
    let resource = Resource::self_subject_reviews();
    let review = Object(json!({"apiVersion": resource.api_version, "kind": resource.kind}));
    let answer = session.client.call(Request::create(&resource, &review)).await.and_then(|reply| reply.object());
    let name = answer.ok().and_then(|review| review.at("status.userInfo.username").nonempty().map(str::to_owned));
    name.or_else(|| std::env::var("USER").ok()).unwrap_or_else(|| "unknown".to_owned())
}
