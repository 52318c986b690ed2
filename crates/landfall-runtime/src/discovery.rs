//! API discovery. Only the groups that are needed are queried, so one that is down does not affect the others.

use std::collections::HashMap;
use std::sync::Arc;

use futures::StreamExt;
use landfall_core::check::usual_api_version;
use landfall_core::object::{ObjectRef, is_custom_group};
use landfall_core::resource::Resource;

use crate::api::{Error, Request};
use crate::client::CONCURRENCY;
use crate::session::Session;

/// Caches discovery for one operation.
pub struct Discovery {
    session: Arc<Session>,
    versions: HashMap<String, Vec<Resource>>,
    from_crd: HashMap<(String, String), Resource>,
}

impl Discovery {
    pub fn new(session: &Arc<Session>) -> Self {
        Self { session: session.clone(), versions: HashMap::new(), from_crd: HashMap::new() }
    }

    /// Fetches these API versions concurrently.
    pub async fn learn(&mut self, api_versions: Vec<String>) -> Result<(), Error> {
        self.fetch(api_versions, false).await
    }

    /// The kind of `object`, if the cluster serves it in that version.
    pub async fn kind_of(&mut self, object: &ObjectRef) -> Result<Option<Resource>, Error> {
        self.learn(vec![object.api_version.clone()]).await?;
        match self.served_kind(&object.api_version, &object.kind) {
            Some(resource) => self.with_crd(resource).await.map(Some),
            None => Ok(None),
        }
    }

    /// For an object that was recorded earlier, whose API version may no longer be served.
    pub async fn kind_in_any_version(&mut self, object: &ObjectRef) -> Result<Option<Resource>, Error> {
        self.learn(vec![object.api_version.clone()]).await?;
        if let Some(resource) = self.served_kind(&object.api_version, &object.kind) {
            return Ok(Some(resource));
        }
        let versions = self.versions_of(object.group()).await?;
        if !self.kinds_in(versions.clone()).await?.iter().any(|resource| resource.kind == object.kind) {
            // A version that is down must not pass for a kind that is gone.
            self.learn(versions.clone()).await?;
        }
        Ok(versions.iter().find_map(|version| self.served_kind(version, &object.kind)))
    }

    /// The kinds in every version of a group, the preferred version's first. Versions that are down are skipped.
    pub async fn group(&mut self, group: &str) -> Result<Vec<Resource>, Error> {
        let versions = self.versions_of(group).await?;
        self.kinds_in(versions).await
    }

    async fn versions_of(&self, group: &str) -> Result<Vec<String>, Error> {
        if group.is_empty() {
            return Ok(vec!["v1".to_owned()]);
        }
        let document = self.session.client.find(Request::at("/apis").below(group)).await?;
        let versions = document.iter().flat_map(|document| document.at("versions").items());
        Ok(versions.map(|version| version.key("groupVersion").text().to_owned()).collect())
    }

    /// The kinds in the preferred version of each group that `is_wanted`. Groups that are down are skipped.
    pub async fn preferred(&mut self, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Resource>, Error> {
        let groups = self.session.client.call(Request::at("/apis")).await?.object()?;
        let wanted = groups.at("groups").items().filter(|group| is_wanted(group.key("name").text()));
        let versions = wanted.map(|group| group.at("preferredVersion.groupVersion").text().to_owned());
        let versions = is_wanted("").then(|| "v1".to_owned()).into_iter().chain(versions).collect();
        self.kinds_in(versions).await
    }

    /// The custom kinds in other groups than `first`'s that are also named `word`.
    pub async fn kinds_with_same_name(&mut self, word: &str, first: &Resource) -> Result<Vec<Resource>, Error> {
        let mut kinds = self.preferred(|group| is_custom_group(group) && group != first.group()).await?;
        kinds.retain(|resource| resource.is_called(word));
        Ok(kinds)
    }

    /// Resolves `word` as kubectl would (`deploy`, `widgets.example.com`), or else returns the known kinds.
    pub async fn resolve_kind(&mut self, word: &str) -> Result<Result<Resource, Vec<String>>, Error> {
        let (name, group) = word.split_once('.').unwrap_or((word, ""));
        let mut candidates = Vec::new();
        if group.is_empty() {
            let likely = usual_api_version(name).map_or(vec!["v1", "apps/v1", "batch/v1"], |version| vec![version]);
            let likely: Vec<String> = likely.into_iter().map(str::to_owned).collect();
            self.learn(likely.clone()).await?;
            candidates = self.kinds_in(likely).await?;
        }
        if !candidates.iter().any(|resource| resource.is_called(name)) {
            let after_version =
                group.split_once('.').filter(|(version, _)| version.starts_with('v')).map(|(_, group)| group);
            candidates = self.preferred(|served| served.starts_with(group) || Some(served) == after_version).await?;
        }
        match candidates.iter().find(|resource| resource.is_called(name)) {
            Some(resource) => self.with_crd(resource.clone()).await.map(Ok),
            None => Ok(Err(candidates.iter().map(|resource| resource.kind.to_lowercase()).collect())),
        }
    }

    fn served(&self, api_version: &str) -> impl Iterator<Item = &Resource> + use<'_> {
        self.versions.get(api_version).into_iter().flatten()
    }

    fn served_kind(&self, api_version: &str, kind: &str) -> Option<Resource> {
        self.served(api_version).find(|resource| resource.kind == kind).cloned()
    }

    async fn kinds_in(&mut self, versions: Vec<String>) -> Result<Vec<Resource>, Error> {
        self.fetch(versions.clone(), true).await?;
        Ok(versions.iter().flat_map(|version| self.served(version)).cloned().collect())
    }

    async fn fetch(&mut self, mut versions: Vec<String>, may_be_down: bool) -> Result<(), Error> {
        versions.sort();
        versions.dedup();
        versions.retain(|version| !self.versions.contains_key(version));
        let session = &self.session;
        let get = |version: String| async move {
            let request = Request::api_version("", &version);
            let resources =
                match session.client.call_unless(request, |error| may_be_down && error.code() == Some(503)).await {
                    Err(error) if error.code() == Some(404) => Vec::new(),
                    Err(error) if may_be_down && error.code().is_some() => return Ok(None),
                    reply => Resource::discovered(&version, reply?.object()?.root()),
                };
            Ok::<_, Error>(Some((version, resources)))
        };
        let results: Vec<_> = futures::stream::iter(versions).map(get).buffer_unordered(CONCURRENCY).collect().await;
        for result in results {
            self.versions.extend(result?);
        }
        Ok(())
    }

    /// Adds what only the CRD has: the kind's rule, and whether its schema has a status.
    pub async fn with_crd(&mut self, resource: Resource) -> Result<Resource, Error> {
        let key = (resource.api_version.clone(), resource.kind.clone());
        if is_custom_group(resource.group()) && !self.from_crd.contains_key(&key) {
            let from_crd = self.read_crd(resource.clone()).await?;
            self.from_crd.insert(key.clone(), from_crd);
        }
        Ok(self.from_crd.get(&key).cloned().unwrap_or(resource))
    }

    async fn read_crd(&self, resource: Resource) -> Result<Resource, Error> {
        match self.session.client.find(Request::crd_of(&resource)).await {
            Ok(None) => Ok(resource),
            Ok(Some(crd)) => Ok(resource.with_crd(&crd)),
            // Without permission to read CRDs, use the OpenAPI schema, which almost every cluster lets anyone read.
            Err(error) if error.code() == Some(403) => {
                let request = Request::api_version("/openapi/v3", &resource.api_version);
                match self.session.client.call_unless(request, |error| error.code() == Some(503)).await {
                    Ok(reply) => Ok(resource.with_published_schema(&reply.object()?)),
                    Err(error) if error.code() == Some(404) || resource.declares_status && error.code().is_some() => {
                        Ok(resource)
                    }
                    Err(error) => Err(error),
                }
            }
            Err(error) => Err(error),
        }
    }
}
