//! Applying manifests: resolve, survey, rehearse, then write wave by wave while following what is written.

mod rehearse;
pub(crate) mod resolve;
pub(crate) mod survey;
mod waves;
mod write;

use std::sync::Arc;

use landfall_core::check::{Resource, dns_label};
use landfall_core::fault::{Fault, Faults};
use landfall_core::follow::{Importance, Interest, Target, feeds};
use landfall_core::input::Manifest;
use landfall_core::object::Object;
use landfall_core::plan::{Wave, strip_server_fields};
use landfall_core::secrets;

use self::waves::Writer;
use crate::follow::Follower;
use crate::session::{Session, Stop};
use crate::{ApplyOptions, Manifests, Verdict};

/// The label that names an object's release.
pub(crate) const RELEASE_LABEL: &str = "landfall.dev/release";

/// One object of the input, on its way to the cluster.
pub(crate) struct Item {
    pub(crate) manifest: Manifest,
    pub(crate) resource: Resource,
    /// Whether the cluster serves the kind already. If not, a definition in the input does.
    pub(crate) is_served: bool,
    /// What has the object's name in the cluster.
    pub(crate) live: Option<Arc<Object>>,
}

impl Item {
    pub(crate) fn object(&self) -> &Object {
        &self.manifest.object
    }

    /// The stored object, unless it is on its way out.
    fn surviving(&self) -> Option<&Arc<Object>> {
        self.live.as_ref().filter(|live| !live.is_terminating())
    }

    fn target(&self, options: &ApplyOptions) -> Target {
        let mut target = Target::new(Arc::new(self.object().clone()), self.resource.clone(), &options.wait.policy);
        // Nothing can be written into a definition before it is established.
        target.is_waited_for =
            target.is_waited_for && !options.skips_wait || Wave::of(self.object()) == Wave::Foundations;
        target.is_always_watched = self.live.is_some() && self.surviving().is_none();
        target
    }
}

pub(crate) async fn run(session: Arc<Session>, manifests: Manifests, options: ApplyOptions) -> Verdict {
    let deadline = session.deadline(options.wait.timeout);
    let (items, autoscalers, mut follower) =
        match session.bounded(deadline, prepare(&session, manifests, &options)).await {
            Ok(prepared) => prepared,
            Err(stop) => return session.verdict(Err(stop), Vec::new()),
        };
    let mut writer = Writer::new(&session, &options, &autoscalers, &mut follower);
    let result = session.bounded(deadline, writer.write_and_settle(&items)).await;
    writer.mark_unanswered();
    let (result, reports) = follower.finish(result).await;
    session.verdict(result, reports)
}

/// All that comes before the first write. The watches are running when it returns.
async fn prepare(
    session: &Arc<Session>,
    manifests: Manifests,
    options: &ApplyOptions,
) -> Result<(Vec<Item>, Vec<Object>, Follower), Stop> {
    let (mut manifests, mut faults) = manifests.finish();
    session.protect(manifests.iter().map(|manifest| &manifest.object));
    if let Some(Err(error)) = options.release.as_deref().map(|name| dns_label("release", name, 53)) {
        return Err(Faults::check([faults, vec![Fault::new(error.to_string())]].concat())
            .err()
            .map_or(Stop::Failed, Stop::Refused));
    }
    for Manifest { object, .. } in &mut manifests {
        strip_server_fields(object);
        secrets::fold_string_data(object);
        if let Some(release) = &options.release {
            object.set(&["metadata", "labels", RELEASE_LABEL], release.as_str());
        }
    }
    let checked = check(session, manifests, options, &mut faults).await;
    // Faults in the files are worth more than the news that the cluster is away.
    Faults::check(faults)?;
    let (items, autoscalers, mut follower) = checked?;
    follower.sync(Importance::Essential).await?;
    Ok((items, autoscalers, follower))
}

async fn check(
    session: &Arc<Session>,
    manifests: Vec<Manifest>,
    options: &ApplyOptions,
    faults: &mut Vec<Fault>,
) -> Result<(Vec<Item>, Vec<Object>, Follower), Stop> {
    let mut items = resolve::items(session, manifests, faults).await?;
    if options.creates_namespace {
        items.extend(survey::missing_namespaces(session, &items).await?);
    }
    items.sort_by_key(|item| Wave::of(item.object()));
    faults.extend(survey::find_live(session, &mut items).await?);

    let mut follower = Follower::new(session, &options.wait, Interest::of(items.iter().map(Item::object)));
    let targets: Vec<Target> = items.iter().map(|item| item.target(options)).collect();
    for (item, target) in items.iter().zip(&targets) {
        follower.tracker.expect(target, item.live.clone());
    }
    follower.watch(feeds(items.iter().zip(&targets).filter(|(item, _)| item.is_served).map(|(_, target)| target)));
    drop(targets);

    let autoscalers = survey::autoscalers(session, &items).await?;
    faults.extend(rehearse::all(session, &items, &autoscalers, options).await?);
    Ok((items, autoscalers, follower))
}
