//! One history, from Landfall's records and Helm's.

use super::Head;
use crate::helm::HelmHead;

const REVISIONS_KEPT: usize = 10;

/// A revision, and the Secrets that record it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredRevision {
    pub number: u32,
    pub is_good: bool,
    pub is_unjudged: bool,
    pub own: Option<Head>,
    pub helm: Option<HelmHead>,
}

/// Oldest first.
///
/// Helm's records from before the last plain revision are of a release that was adopted since, and do not count. Nor
/// does Landfall's record of a chart once Helm's is gone.
pub fn merge(own: &[Head], helms: &[HelmHead]) -> Vec<StoredRevision> {
    let own = || own.iter().filter(|head| !head.is_part);
    let plain = || own().filter(|head| head.owner.is_none());
    let last_plain = plain().max_by_key(|head| head.number).map(|head| (head.created, head.number));
    let mut helms: Vec<&HelmHead> =
        helms.iter().filter(|helm| Some((helm.created, helm.number)) > last_plain).collect();
    helms.sort_by_key(|helm| helm.number);
    let uninstalled = helms.iter().rfind(|helm| helm.status == "uninstalled").map_or(0, |helm| helm.number);
    let plain = plain().filter(|head| helms.first().is_none_or(|first| head.number < first.number));
    let plain = plain.map(|head| (head.number, Some(head), None));
    let charts =
        helms.iter().map(|helm| (helm.number, own().find(|it| it.owner.as_ref() == Some(&helm.uid)), Some(*helm)));
    let known = |(number, own, helm): (u32, Option<&Head>, Option<&HelmHead>)| StoredRevision {
        number,
        is_good: number > uninstalled && own.map_or(helm.is_some_and(HelmHead::was_deployed), |own| own.is_good),
        is_unjudged: number > uninstalled && own.is_some_and(|own| own.is_unjudged),
        own: own.cloned(),
        helm: helm.cloned(),
    };
    let mut all: Vec<StoredRevision> = plain.chain(charts).map(known).collect();
    all.sort_by_key(|known| known.number);
    all
}

/// The newest revision, or the one that it was rolled back to without a change.
pub fn current(revisions: &[StoredRevision]) -> Option<&StoredRevision> {
    let newest = revisions.last()?;
    let restored = newest.own.as_ref().and_then(|head| head.rolled_back_to);
    revisions.iter().find(|known| Some(known.number) == restored).or(Some(newest))
}

/// The revisions to delete. The last ten stay, and the last ten that landed and are not rollbacks.
pub fn expired(revisions: &[StoredRevision]) -> Vec<u32> {
    let good = || revisions.iter().rev().filter(|known| known.is_good);
    let shipped = good().filter(|known| !known.own.as_ref().is_some_and(|head| head.is_rollback)).take(REVISIONS_KEPT);
    let kept: Vec<u32> = shipped.chain(good().next()).chain(current(revisions)).map(|known| known.number).collect();
    let older = revisions.iter().rev().skip(REVISIONS_KEPT).map(|known| known.number);
    older.filter(|number| !kept.contains(number)).collect()
}
