//! Rendering a chart for a cluster, with its `lookup`s and capabilities.

use std::sync::Arc;

use landfall_core::check::shape_faults;
use landfall_core::fault::{Fault, Faults};
use landfall_core::helm::crds::is_in_crds;
use landfall_core::helm::{HelmRelease, read_output};
use landfall_core::input::Manifest;
use landfall_core::object::ObjectRef;
use landfall_runtime::api::Request;
use landfall_runtime::discovery::Discovery;
use landfall_runtime::read_proxy::ReadProxy;
use landfall_runtime::session::{Session, Stop};
use serde_json::json;

use super::Chart;
use super::helm::Helm;
use crate::release::Release;

pub(crate) struct Renderer {
    pub(super) session: Arc<Session>,
    chart: Chart,
    helm: Arc<Helm>,
    /// The CRDs that a dry run would create or change, and so renders without.
    pub(crate) pending_crds: Vec<Manifest>,
    /// All the objects of `crds/`.
    pub(crate) crds: Vec<ObjectRef>,
    /// What `helm template` has printed, if the chart has CRDs.
    template: String,
}

impl Renderer {
    pub(crate) async fn fetch(session: &Arc<Session>, chart: &Chart) -> Result<Self, Stop> {
        let own = chart.clone();
        let helm = Arc::new(blocking(move || Helm::fetch(&own)).await?);
        Ok(Self {
            session: session.clone(),
            chart: chart.clone(),
            helm,
            pending_crds: Vec::new(),
            crds: Vec::new(),
            template: String::new(),
        })
    }

    pub(crate) fn has_crds(&self) -> bool {
        !self.helm.crd_files.trim().is_empty()
    }

    /// The CRDs of the chart and its enabled subcharts. This render does not need them to exist.
    pub(super) async fn crds(&mut self, release: &Release) -> Result<Vec<Manifest>, Stop> {
        let (session, mut discovery) = (&self.session, Discovery::new(&self.session));
        let (version, kinds) =
            futures::join!(session.client.call(Request::at("/version")), discovery.preferred(|_| true));
        // Helm 3 would take its built-in capabilities.
        let mut apis: Vec<String> = kinds?
            .iter()
            .flat_map(|kind| [kind.api_version.clone(), format!("{}/{}", kind.api_version, kind.kind)])
            .collect();
        apis.sort();
        apis.dedup();
        let mut flags: Vec<String> =
            apis.chunks(100).map(|apis| format!("--api-versions={}", apis.join(","))).collect();
        flags.push(format!("--kube-version={}", version?.object()?.at("gitVersion").text()));
        flags.push("--include-crds".to_owned());
        flags.extend(is_upgrade(release).then(|| "--is-upgrade".to_owned()));
        flags.extend(self.earlier_values(release).await?);
        self.template = String::from_utf8_lossy(&self.call(&["template"], release, flags).await?).into_owned();
        let (crds, faults) = read_output(&self.template, "", |path| {
            is_in_crds(path) || self.helm.crd_files.contains(&format!("# Source: {path}"))
        });
        Faults::check(faults)?;
        self.crds = crds.iter().map(|crd| crd.object.reference()).collect();
        Ok(crds)
    }

    /// Returns the revision as Helm would record it, and its objects and hooks.
    pub(crate) async fn render(
        &self,
        release: &Release,
        faults: &mut Vec<Fault>,
    ) -> Result<(HelmRelease, Vec<Manifest>), Stop> {
        let (session, is_upgrade) = (&self.session, is_upgrade(release));
        let mut flags = ["--output=json", "--disable-openapi-validation"].map(str::to_owned).to_vec();
        flags.extend((is_upgrade && self.chart.reuses_values).then(|| "--reuse-values".to_owned()));
        flags.extend((is_upgrade && self.chart.resets_values).then(|| "--reset-values".to_owned()));
        if !is_upgrade {
            flags.extend(self.earlier_values(release).await?);
        }
        // After a failed install, `upgrade` would render an upgrade of something that was never installed.
        let mut helm = match self.call(if is_upgrade { &["upgrade"] } else { &["install"] }, release, flags).await {
            Ok(output) => {
                HelmRelease::of_dry_run(&output).ok_or_else(|| Fault::new("helm has not printed a release"))?
            }
            Err(Stop::Refused(_)) if !self.pending_crds.is_empty() => {
                session.events.note("the plan is approximate, since the chart's CRDs are not installed yet".to_owned());
                let json = json!({"name": release.history.release.name, "manifest": self.template}).to_string();
                HelmRelease::of_dry_run(json.as_bytes()).ok_or(Stop::Failed)?
            }
            Err(stop) => return Err(stop),
        };
        if self.keeps_values() && helm.has_values() {
            let note =
                "no values are given, so the release's earlier ones are used, as by Helm; --reset-values drops them";
            session.events.note(note.to_owned());
        }
        let (mut manifests, found) = helm.manifests(&session.id[..5]);
        faults.extend(found.into_iter().chain(manifests.iter().flat_map(shape_faults)));
        if helm.has_chart() && helm.shrink()? {
            session.events.note("the chart's own files are left out of Helm's record, which holds 1 MiB".to_owned());
        }
        manifests.retain(|manifest| !self.crds.contains(&manifest.object.reference()) || self.pending_crds.is_empty());
        manifests.extend(self.pending_crds.iter().cloned());
        Ok((helm, manifests))
    }

    fn keeps_values(&self) -> bool {
        self.chart.values.is_empty() && !self.chart.reuses_values && !self.chart.resets_values
    }

    /// The flag with the values that `helm upgrade` would reuse, for the commands that reuse none.
    async fn earlier_values(&self, release: &Release) -> Result<Option<String>, Stop> {
        let installed =
            || release.history.heads().rev().map_while(|it| it.helm.filter(|head| head.status != "uninstalled"));
        let head = installed().find(|head| head.was_deployed()).or(installed().next());
        let Some(head) = head.filter(|_| self.keeps_values() || self.chart.reuses_values && !self.chart.resets_values)
        else {
            return Ok(None);
        };
        let values = release.history.read(head.number).await?.helm.map(|helm| helm.values()).unwrap_or_default();
        Ok(Some(self.helm.file_flag("--values", "earlier.json", &values)?))
    }

    async fn call(&self, verb: &'static [&str], release: &Release, mut flags: Vec<String>) -> Result<Vec<u8>, Stop> {
        let failed = |error| Fault::new(format!("helm cannot be given access to the cluster: {error}"));
        let proxy = ReadProxy::start(&self.session).await.map_err(failed)?;
        let (helm, name) = (self.helm.clone(), release.history.release.clone());
        flags.push(helm.file_flag("--kubeconfig", "kubeconfig", &proxy.kubeconfig().to_string())?);
        flags.push(format!("--namespace={}", name.namespace));
        flags.extend(["--dry-run=server", "--take-ownership", "--qps=1000", "--burst-limit=1000"].map(str::to_owned));
        blocking(move || helm.render(verb, &name.name, flags)).await
    }
}

/// Whether Helm has a record to go on from.
fn is_upgrade(release: &Release) -> bool {
    release.history.is_installed() && release.latest.as_ref().is_some_and(|latest| latest.helm.is_some())
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, Fault> + Send + 'static) -> Result<T, Stop> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(|error| Stop::Unknown(error.to_string()))??)
}
