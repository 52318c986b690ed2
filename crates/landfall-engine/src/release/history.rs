//! Reading and writing one release's records.

use std::sync::Arc;

use futures::future::OptionFuture;
use landfall_core::fault::{Fault, Faults};
use landfall_core::helm::{self, HelmHead};
use landfall_core::object::Object;
use landfall_core::plan::{ReleaseName, version_precondition};
use landfall_core::release::{
    Head, Record, Revision, Stored, StoredRevision, current, expired, images_of, merge, part_names, revision_of,
    selector, unpack, unpack_revision,
};
use landfall_core::resource::Resource;
use landfall_core::wording::listed;
use landfall_runtime::api::{Error, Request};
use landfall_runtime::lock;
use landfall_runtime::session::{Session, Stop};
use serde_json::json;

pub(crate) struct History {
    pub(super) session: Arc<Session>,
    pub(crate) release: ReleaseName,
    view: View,
    pub(super) secrets: Vec<Head>,
    pub(super) helm_secrets: Vec<HelmHead>,
    /// The authenticated username, once the release is locked.
    pub(crate) user: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum View {
    WithHelm,
    /// For manifests and apps, which take over from Helm only with `--adopt`.
    Plain,
}

/// The metadata of Landfall's and of Helm's Secrets: of one release, or of all; in one namespace, or in all.
pub(super) async fn find_secrets(
    session: &Session,
    namespace: Option<&str>,
    release: Option<&str>,
    view: View,
) -> Result<(Vec<Object>, Vec<Object>), Error> {
    let kind = Resource::secrets();
    let list = |labels| {
        session.client.list(
            &kind,
            Request::collection(&kind, namespace).with("labelSelector", labels).metadata_list(),
            Some,
        )
    };
    let helms = OptionFuture::from((view == View::WithHelm).then(|| list(helm::selector(release))));
    let (own, helms) = futures::join!(list(selector(release)), helms);
    Ok((own?, helms.transpose()?.unwrap_or_default()))
}

impl History {
    pub(crate) async fn open(session: &Arc<Session>, release: ReleaseName, view: View) -> Result<Self, Stop> {
        let (own, helms) = find_secrets(session, Some(&release.namespace), Some(&release.name), view).await?;
        Ok(Self { view, ..Self::of(session, release, &own, &helms)? })
    }

    pub(super) fn of(
        session: &Arc<Session>,
        release: ReleaseName,
        own: &[Object],
        helms: &[Object],
    ) -> Result<Self, Fault> {
        let secrets = own.iter().map(Head::read).collect::<Result<_, _>>()?;
        let helm_secrets = helms.iter().filter_map(HelmHead::read).collect();
        Ok(Self { session: session.clone(), release, view: View::WithHelm, secrets, helm_secrets, user: String::new() })
    }

    /// The stored revisions, oldest first.
    pub(crate) fn heads(&self) -> std::vec::IntoIter<StoredRevision> {
        merge(&self.secrets, &self.helm_secrets).into_iter()
    }

    /// The revision that the cluster should match.
    pub(crate) fn current(&self) -> Option<StoredRevision> {
        current(self.heads().as_slice()).cloned()
    }

    /// Whether the current revision is so because a later one was rolled back without a change.
    pub(crate) fn is_reinstated(&self) -> bool {
        self.current() != self.heads().next_back()
    }

    pub(crate) fn last_good(&self) -> Option<u32> {
        let current = self.current().filter(|head| head.is_good);
        current.or_else(|| self.heads().rfind(|head| head.is_good)).map(|head| head.number)
    }

    /// Whether an install has ever succeeded.
    pub(crate) fn is_installed(&self) -> bool {
        self.heads().any(|head| head.is_good || head.is_unjudged)
    }

    /// It is above those of the records that do not count, whose names are taken too.
    pub(crate) fn next_number(&self) -> u32 {
        let own = self.secrets.iter().filter(|head| !head.is_part && !self.is_orphaned(head)).map(|head| head.number);
        own.chain(self.helm_secrets.iter().map(|head| head.number)).max().unwrap_or(0).saturating_add(1)
    }

    /// Whether Helm's record is gone, and the garbage collector has yet to delete this one.
    fn is_orphaned(&self, head: &Head) -> bool {
        let is_gone = |owner: &String| self.helm_secrets.iter().all(|helm| helm.uid != *owner);
        self.view == View::WithHelm && head.owner.as_ref().is_some_and(is_gone)
    }

    pub(crate) fn not_found(&self) -> Fault {
        let ReleaseName { name, namespace } = &self.release;
        Fault::new(format!("there is no release {name:?} in the namespace {namespace:?}"))
            .with_hint("landfall list -A shows the releases")
    }

    pub(crate) async fn read_latest(&self) -> Result<Option<Record>, Stop> {
        match self.current() {
            // `helm uninstall --keep-history` has left only what a rollback needs.
            Some(head) if head.helm.as_ref().is_some_and(|helm| helm.status == "uninstalled") => {
                let (manifests, hooks, inventory) = Default::default();
                Ok(Some(Record { manifests, hooks, inventory, ..self.read(head.number).await? }))
            }
            Some(head) => self.read(head.number).await.map(Some),
            None => Ok(None),
        }
    }

    pub(crate) async fn read(&self, number: u32) -> Result<Record, Stop> {
        let StoredRevision { own, helm, .. } = self.find(number)?;
        let own = OptionFuture::from(own.as_ref().map(|head| self.read_own(head)));
        let (own, helm) =
            futures::join!(own, OptionFuture::from(helm.as_ref().map(|head| self.read_helm_record(head))));
        match (own.transpose()?, helm.transpose()?) {
            (Some(record), helm) => Ok(Record { helm, ..record }),
            (None, Some(helm)) => self.record_of(number, helm).await,
            (None, None) => Err(self.not_kept(number).into()),
        }
    }

    /// An object of Helm's record that cannot be parsed would be pruned by a rollback to it.
    pub(crate) async fn read_to_restore(&self, number: u32) -> Result<Record, Stop> {
        let record = self.read(number).await?;
        Faults::check(record.helm.iter().flat_map(|helm| helm.manifests("a").1).collect())?;
        Ok(record)
    }

    /// The revision with all its images. Spares the work of resolving the objects of one of Helm's records.
    pub(crate) async fn read_revision(&self, number: u32) -> Result<Revision, Stop> {
        let (mut revision, objects) = match self.find(number)? {
            StoredRevision { own: Some(head), .. } => {
                self.read_own(&head).await.map(|it| (it.revision, [it.manifests, it.hooks].concat()))?
            }
            StoredRevision { helm: Some(head), .. } => {
                let helm = self.read_helm_record(&head).await?;
                (
                    revision_of(&self.release, number, &helm),
                    helm.manifests("a").0.into_iter().map(|it| it.object).collect(),
                )
            }
            _ => return Err(self.not_kept(number).into()),
        };
        revision.images = images_of(&objects).into_iter().collect();
        Ok(revision)
    }

    fn find(&self, number: u32) -> Result<StoredRevision, Fault> {
        self.heads().find(|head| head.number == number).ok_or_else(|| self.not_kept(number))
    }

    pub(super) fn not_kept(&self, number: u32) -> Fault {
        let fault = Fault::new(format!("the release {:?} has no revision {number}", self.release.name));
        fault.with_hint(format!("it has {}", listed(self.heads().rev().map(|head| head.number))))
    }

    pub(super) async fn read_own(&self, Head { secret: name, number, .. }: &Head) -> Result<Record, Stop> {
        let mut head = self.get(name).await?.ok_or_else(|| self.not_kept(*number))?;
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
        let now = Self::open(&self.session, self.release.clone(), self.view).await?;
        Ok((now.secrets, now.helm_secrets) == (self.secrets.clone(), self.helm_secrets.clone()))
    }

    /// Creates or updates a revision's record. Helm's, which is also its lock, is begun first and ended last.
    pub(crate) async fn save(&mut self, record: &Record) -> Result<(), Stop> {
        let number = record.revision.number;
        let orphans: Vec<Head> = self.secrets.iter().filter(|head| self.is_orphaned(head)).cloned().collect();
        self.forget_own(|head| orphans.contains(head)).await?;
        let Some(helm) = &record.helm else {
            self.save_own(record, None).await?;
            return self.forget_failed_conversion().await;
        };
        let owner = self.begin_helm_record(number, helm).await?;
        if !self.secrets.iter().any(|head| head.number == number && head.owner.is_none()) {
            self.save_own(record, Some(&owner)).await?;
        }
        self.end_helm_record(&owner, helm, &record.revision).await
    }

    async fn save_own(&mut self, record: &Record, owner: Option<&HelmHead>) -> Result<(), Stop> {
        let Stored { head, parts } =
            record.pack().map_err(|error| Fault::new(format!("the release cannot be recorded: {error}")))?;
        let number = record.revision.number;
        let mut written = Vec::new();
        for mut secret in parts.into_iter().chain([head]) {
            if let Some(HelmHead { secret: name, uid, .. }) = owner {
                let owner = json!({"apiVersion": "v1", "kind": "Secret", "name": name, "uid": uid});
                secret.set(&["metadata", "ownerReferences"], json!([owner]));
            }
            let version = self.secrets.iter().find(|head| head.secret == secret.name()).map(|head| &*head.version);
            written
                .push(Head::read(&self.put(&secret, version).await.map_err(|error| self.refused("recorded", error))?)?);
        }
        let (superseded, others) =
            std::mem::take(&mut self.secrets).into_iter().partition(|head| head.number == number);
        self.secrets = [others, written].concat();
        self.secrets.sort_by(|a, b| a.secret.cmp(&b.secret));
        for part in superseded as Vec<Head> {
            if !self.secrets.iter().any(|head| head.secret == part.secret) {
                self.delete(&part.secret, &part.uid).await?;
            }
        }
        Ok(())
    }

    /// Deletes expired revisions. One that cannot be parsed is left for inspection.
    pub(crate) async fn trim(&mut self) -> Result<(), Stop> {
        for number in expired(self.heads().as_slice()) {
            let own = OptionFuture::from(self.find(number)?.own.as_ref().map(|head| self.get(&head.secret))).await;
            match own.transpose()?.flatten().as_ref().map(unpack_revision) {
                Some(Err(fault)) => self.session.events.note(fault.to_string()),
                _ => self.forget(|known| known == number).await?,
            }
        }
        Ok(())
    }

    /// Deletes the revisions of these numbers.
    pub(crate) async fn forget(&mut self, is_chosen: impl Fn(u32) -> bool) -> Result<(), Error> {
        let helms: Vec<HelmHead> = self.heads().filter(|it| is_chosen(it.number)).filter_map(|it| it.helm).collect();
        for head in helms {
            self.delete(&head.secret, &head.uid).await?;
            self.helm_secrets.retain(|other| *other != head);
        }
        self.forget_own(|head| is_chosen(head.number)).await
    }

    /// The oldest goes first, so that the inventory goes last, and each head before its parts.
    async fn forget_own(&mut self, is_chosen: impl Fn(&Head) -> bool) -> Result<(), Error> {
        let mut chosen: Vec<Head> = self.secrets.extract_if(.., |head| is_chosen(head)).collect();
        chosen.sort_by_key(|head| (head.number, head.is_part));
        for head in &chosen {
            self.delete(&head.secret, &head.uid).await?;
        }
        Ok(())
    }

    /// Overwrites only the `version` that this history has read: any other is somebody else's, or damaged.
    pub(super) async fn put(&self, secret: &Object, version: Option<&str>) -> Result<Object, Error> {
        let request = match version {
            None => Request::create(&Resource::secrets(), secret),
            Some(version) => {
                let set = |path, value| json!({"op": "replace", "path": path, "value": value});
                let (labels, data) = (secret.at("metadata.labels").0, secret.at("data").0);
                let steps = [version_precondition(version), set("/metadata/labels", labels), set("/data", data)];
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

    pub(super) async fn get(&self, name: &str) -> Result<Option<Object>, Error> {
        self.session.client.find(Request::object(&Resource::secrets(), Some(&self.release.namespace), name)).await
    }

    pub(super) async fn delete(&self, name: &str, uid: &str) -> Result<(), Error> {
        let secret = Object::new(json!({"metadata": {"name": name, "namespace": self.release.namespace, "uid": uid}}));
        match self.session.client.call(Request::delete(&Resource::secrets(), &secret, json!({}))).await {
            Err(error) if matches!(error.code(), Some(404 | 409)) => Ok(()),
            reply => reply.map(drop),
        }
    }

    pub(super) fn refused(&self, verb: &str, error: Error) -> Stop {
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
    let review = Object::new(json!({"apiVersion": resource.api_version, "kind": resource.kind}));
    let answer = session.client.call(Request::create(&resource, &review)).await.and_then(|reply| reply.object());
    let name = answer.ok().and_then(|review| review.at("status.userInfo.username").nonempty().map(str::to_owned));
    name.or_else(|| std::env::var("USER").ok()).unwrap_or_else(|| "unknown".to_owned())
}
