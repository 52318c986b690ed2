//! Which objects of a chart's `crds/` are written.

use landfall_core::fault::Faults;
use landfall_core::helm::crds::{installer, loss, mark};
use landfall_core::input::Manifest;
use landfall_runtime::discovery::Discovery;
use landfall_runtime::session::Stop;

use super::Renderer;
use crate::lookup::{self, Resolved};
use crate::release::Release;

impl Renderer {
    /// Those that are missing, and those of this release that change without losing anything.
    pub(crate) async fn crds_to_write(&mut self, release: &Release, adopts: bool) -> Result<Vec<Manifest>, Stop> {
        let mut crds = self.crds(release).await?;
        let (session, name, mut faults) = (&self.session, &release.history.release, Vec::new());
        let mut seen = std::collections::HashSet::new();
        // Several subcharts may bring the same CRD.
        crds.retain(|crd| seen.insert(crd.object.reference()));
        let mut crds = lookup::resolve(session, Discovery::new(session), crds, &mut faults).await?;
        Faults::check(faults)?;
        if !lookup::find_live(session, &mut crds).await?.is_empty() {
            session
                .events
                .warn("reading CRDs is forbidden, so the chart's are neither installed nor upgraded".to_owned());
            return Ok(Vec::new());
        }
        let (own, mut chosen) = (format!("{}/{}", name.namespace, name.name), Vec::new());
        for Resolved { mut manifest, live, .. } in crds {
            let crd = &mut manifest.object;
            let obstacle = match &live {
                None => None,
                Some(live) if crd.at("spec").is_part_of(live.at("spec")) && loss(live, crd).is_none() => continue,
                Some(live) if installer(live) != Some(&own) && !adopts => {
                    Some("this release is not known to have installed it; --adopt upgrades it".to_owned())
                }
                Some(live) => loss(live, crd).map(|lost| format!("{lost} would be lost")),
            };
            match obstacle {
                Some(why) => {
                    session.events.warn(format!("{} differs from the chart's, and stays: {why}", crd.reference()))
                }
                None => {
                    mark(crd, &own);
                    crd.remove(&["metadata", "annotations", "helm.sh/hook"]);
                    chosen.push(manifest);
                }
            }
        }
        Ok(chosen)
    }
}
