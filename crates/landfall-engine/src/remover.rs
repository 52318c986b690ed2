//! Deleting wave by wave, and waiting for each to be gone.

use std::collections::HashSet;
use std::sync::Arc;

use landfall_core::fault::Faults;
use landfall_core::object::ObjectRef;
use landfall_core::plan::{DeleteReason, Guard, Wave};
use landfall_core::resource::Resource;
use landfall_core::track::{Importance, ObjectFilter, Target, old_object_remains, watch_specs};
use landfall_runtime::delete::{self, Deletion};
use landfall_runtime::follow::Follower;
use landfall_runtime::session::{Session, Stop};

use crate::DeleteOptions;

pub(crate) struct Remover<'a> {
    session: &'a Arc<Session>,
    options: &'a DeleteOptions,
    pub(crate) follower: Option<Follower>,
    /// In input order.
    pub(crate) deleted: Vec<ObjectRef>,
}

impl<'a> Remover<'a> {
    pub(crate) fn new(session: &'a Arc<Session>, options: &'a DeleteOptions) -> Self {
        Self { session, options, follower: None, deleted: Vec::new() }
    }

    /// `deletions` must be in reverse wave order.
    pub(crate) async fn remove(&mut self, deletions: &[Deletion]) -> Result<(), Stop> {
        let (session, wait) = (self.session, &self.options.wait);
        let grace = self.options.grace.map(|grace| u32::try_from(grace.as_millis().div_ceil(1000)).unwrap_or(u32::MAX));
        let target = |deletion: &Deletion| Target {
            is_always_watched: true,
            ..Target::new(deletion.object().clone(), deletion.resource.clone(), &wait.policy)
        };
        let targets: Vec<Target> = deletions.iter().map(target).collect();
        let follower = self.follower.insert(Follower::new(
            session,
            &wait.follow(),
            ObjectFilter::of(deletions.iter().map(Deletion::object)),
        ));
        targets.iter().for_each(|target| follower.tracker.expect(target, Some(target.object.clone())));
        // An owner's grace period is not propagated to its pods, so they must be watched and deleted directly.
        let importance = if grace.is_some() { Importance::Optional } else { Importance::Required };
        if grace.is_some() || !self.options.skips_wait {
            follower.watch(watch_specs(&targets).into_iter().filter(|spec| spec.importance >= importance).collect());
            follower.sync(importance).await?;
        }

        for wave in deletions.chunk_by(|a, b| Wave::of(a.object()) == Wave::of(b.object())) {
            let owners: Vec<Deletion> = wave
                .iter()
                .map(|deletion| grace.into_iter().fold(deletion.clone(), Deletion::with_grace_period))
                .collect();
            let mut grace_override =
                grace.map(|grace| GraceOverride { session, owners: wave, grace, deleted_pods: HashSet::new() });
            // The kubelet keeps the first grace period that it sees, and the garbage collector would send the default.
            if let Some(grace_override) = &mut grace_override {
                grace_override.delete_pods(follower).await?;
            }
            let (accepted, faults) = delete::unless_refused(session, &owners).await?;
            if !faults.is_empty() {
                self.deleted.extend(accepted);
                return Ok(Faults::check(faults)?);
            }
            if let Some(grace_override) = &mut grace_override {
                grace_override.delete_new_pods(follower, !self.options.skips_wait).await?;
            }
            if !self.options.skips_wait {
                follower.wait_until_gone(wave.iter().map(Deletion::object).collect()).await;
            }
            self.deleted.extend(wave.iter().map(|deletion| deletion.object().reference()));
        }
        Ok(())
    }
}

struct GraceOverride<'a> {
    session: &'a Arc<Session>,
    owners: &'a [Deletion],
    grace: u32,
    deleted_pods: HashSet<String>,
}

impl GraceOverride<'_> {
    /// Deletes the owners' pods that are in the watch cache. Returns whether there were any new ones.
    async fn delete_pods(&mut self, follower: &Follower) -> Result<bool, Stop> {
        let family = self.owners.iter().flat_map(|owner| follower.tracker.cache().descendants(owner.object()));
        let pods = family.filter(|member| member.kind() == "Pod" && self.deleted_pods.insert(member.uid().to_owned()));
        let pods = pods.map(|pod| (pod.clone(), Resource::pods())).collect();
        // Their owners have passed the guard, so these pods are deleted in any case.
        let guard = Guard { deletes_data: true, ..Guard::new(DeleteReason::Deletion) };
        let (pods, _) = delete::check(self.session, guard, pods).await?;
        let pods: Vec<Deletion> = pods.into_iter().map(|pod| pod.with_grace_period(self.grace)).collect();
        delete::all(self.session, &pods).await?;
        Ok(!pods.is_empty())
    }

    /// Controllers can create more pods until they have seen the deletion, and the watch may show those later still.
    async fn delete_new_pods(&mut self, follower: &mut Follower, waits: bool) -> Result<(), Stop> {
        let mut is_listed = false;
        loop {
            let remaining =
                self.owners.iter().filter(|it| waits && old_object_remains(&mut follower.tracker, it.object()));
            let is_awaited = remaining.count() > 0;
            let mut family = self.owners.iter().flat_map(|owner| follower.tracker.cache().descendants(owner.object()));
            let may_create_pods = family.any(|member| member.is_workload() && !member.is_terminating());
            drop(family);
            let has_found_some = self.delete_pods(follower).await?;
            if may_create_pods || is_awaited {
                follower.advance();
                follower.step().await;
            } else if has_found_some || !is_listed {
                is_listed = true;
                follower.relist(Importance::Optional);
                follower.sync(Importance::Optional).await?;
            } else {
                return Ok(());
            }
        }
    }
}
