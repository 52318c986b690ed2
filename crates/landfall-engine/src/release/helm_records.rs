//! Reading Helm's records as revisions, and keeping them in step.

use landfall_core::helm::{HelmHead, HelmRelease, is_hook};
use landfall_core::object::Object;
use landfall_core::plan::{drop_repeated_variables, set_helm_as_manager, strip_server_fields};
use landfall_core::release::{Inventory, Outcome, Record, Revision, end_revision, revision_of};
use landfall_core::secrets;
use landfall_core::wording::cut;
use landfall_runtime::discovery::Discovery;
use landfall_runtime::lock;
use landfall_runtime::session::Stop;

use super::History;
use crate::lookup;

impl History {
    pub(super) async fn read_helm_record(&self, head: &HelmHead) -> Result<HelmRelease, Stop> {
        Ok(HelmRelease::unpack(&self.get(&head.secret).await?.ok_or_else(|| self.not_kept(head.number))?)?)
    }

    /// The record of a revision that Helm has made.
    pub(super) async fn record_of(&self, number: u32, helm: HelmRelease) -> Result<Record, Stop> {
        let (mut discovery, mut inventory) = (Discovery::new(&self.session), Inventory::default());
        let (hooks, manifests) = self.objects_of(&helm, &mut discovery).await?;
        if self.heads().next_back().is_some_and(|latest| latest.number == number) {
            inventory = self.leftovers(&mut discovery).await?;
        }
        manifests.iter().for_each(|object| inventory.add_from_helm(&object.reference()));
        Ok(Record {
            revision: revision_of(&self.release, number, &helm),
            manifests,
            hooks,
            helm: Some(helm),
            inventory,
        })
    }

    /// What earlier revisions may have left. Helm prunes neither what a failed revision created, nor after a failure.
    async fn leftovers(&self, discovery: &mut Discovery) -> Result<Inventory, Stop> {
        let (mut inventory, mut names) = (Inventory::default(), Vec::new());
        let mut is_pruned = false;
        for (index, known) in self.heads().rev().enumerate() {
            if let Some(own) = &known.own {
                inventory = self.read_own(own).await?.inventory;
                break;
            }
            let Some(head) = known.helm.filter(|head| head.status != "uninstalled") else { break };
            if index > 0 && !(is_pruned && head.was_deployed()) {
                let (_, objects) = self.objects_of(&self.read_helm_record(&head).await?, discovery).await?;
                names.extend(objects.iter().map(Object::reference));
            }
            is_pruned |= head.was_deployed();
        }
        names.extend(inventory.entries().map(|entry| entry.object.clone()));
        names.iter().for_each(|object| inventory.add_from_helm(object));
        Ok(inventory)
    }

    /// The hooks and the other objects, as Landfall would have sent them.
    async fn objects_of(
        &self,
        helm: &HelmRelease,
        discovery: &mut Discovery,
    ) -> Result<(Vec<Object>, Vec<Object>), Stop> {
        let (manifests, faults) = helm.manifests(&self.session.id);
        for fault in faults {
            self.session.events.note(format!("a part of Helm's record is left out: {fault}"));
        }
        let mut objects: Vec<Object> = manifests.into_iter().map(|manifest| manifest.object).collect();
        discovery.learn(objects.iter().map(|object| object.api_version().to_owned()).collect()).await?;
        objects.iter_mut().for_each(secrets::fold_string_data);
        for object in objects.iter_mut().filter(|object| !is_hook(object)) {
            let resource = discovery.kind_in_any_version(&object.reference()).await?;
            lookup::set_namespace(object, resource.as_ref(), &self.release.namespace);
            strip_server_fields(object);
            drop_repeated_variables(object);
            set_helm_as_manager(object);
            self.release.mark(object, None);
        }
        Ok(objects.into_iter().partition(is_hook))
    }

    /// Creates Helm's record of this revision, unless it exists.
    pub(super) async fn begin_helm_record(&mut self, number: u32, helm: &HelmRelease) -> Result<HelmHead, Stop> {
        match self.helm_secrets.iter().find(|head| head.number == number).cloned() {
            Some(head) => Ok(head),
            None => self.put_helm_record(helm, None).await,
        }
    }

    /// Gives a pending record the revision's verdict, once there is one.
    pub(super) async fn end_helm_record(
        &mut self,
        head: &HelmHead,
        helm: &HelmRelease,
        revision: &Revision,
    ) -> Result<(), Stop> {
        let Some(outcome) = revision.outcome.filter(|_| head.is_pending()) else { return Ok(()) };
        let cause = revision
            .causes
            .first()
            .map(|it| format!("{}: {}", it.object, it.message.lines().next().unwrap_or_default()));
        let failure = (outcome != Outcome::Succeeded).then(|| cut(&cause.unwrap_or_else(|| outcome.to_string()), 300));
        let deployed = self.helm_secrets.iter().filter(|other| failure.is_none() && other.status == "deployed");
        for other in deployed.cloned().collect::<Vec<_>>() {
            let mut earlier = self.read_helm_record(&other).await?;
            earlier.set_status("superseded", None);
            let _ = earlier.shrink();
            self.put_helm_record(&earlier, Some(&other)).await?;
        }
        let mut helm = helm.clone();
        helm.end(failure.as_deref());
        self.put_helm_record(&helm, Some(head)).await.map(drop)
    }

    async fn put_helm_record(&mut self, helm: &HelmRelease, known: Option<&HelmHead>) -> Result<HelmHead, Stop> {
        let stored = self.put(&helm.pack(self.session.now()), known.map(|head| &*head.version)).await;
        let stored = stored.map_err(|error| self.refused("recorded for Helm", error))?;
        let head =
            HelmHead::read(&stored).ok_or_else(|| Stop::Unknown("Helm's record has lost its labels".to_owned()))?;
        self.helm_secrets.retain(|other| other.secret != head.secret);
        self.helm_secrets.push(head.clone());
        self.helm_secrets.sort_by(|a, b| a.secret.cmp(&b.secret));
        Ok(head)
    }

    /// After a first chart is rolled back to manifests, `helm uninstall` must not find a release to delete.
    pub(super) async fn forget_failed_conversion(&mut self) -> Result<(), Stop> {
        if self.helm_secrets.iter().all(|head| head.is_from_landfall && !head.was_deployed()) {
            for head in std::mem::take(&mut self.helm_secrets) {
                self.delete(&head.secret, &head.uid).await?;
            }
        }
        Ok(())
    }

    pub(super) fn pending(&self) -> Option<HelmHead> {
        self.heads().next_back()?.helm.filter(HelmHead::is_pending)
    }

    /// Ends a pending record whose Landfall was killed, since it blocks Helm. Returns whether there was one.
    pub(crate) async fn settle_if_abandoned(&mut self) -> Result<bool, Stop> {
        let Some(head) = self.pending().filter(|head| head.is_from_landfall) else { return Ok(false) };
        let is_abandoned = lock::is_held(&self.session) || super::lock_of(&self.release).is_free(&self.session).await?;
        if is_abandoned {
            self.settle(&head).await?;
        }
        Ok(is_abandoned)
    }

    pub(super) async fn settle(&mut self, head: &HelmHead) -> Result<(), Stop> {
        let mut record = self.read(head.number).await?;
        if record.revision.outcome.is_none() {
            end_revision(&mut record.revision, Outcome::Interrupted, &[]);
        }
        self.save(&record).await?;
        self.session.events.note(format!("revision {} was left {}, and is closed now", head.number, head.status));
        Ok(())
    }
}
