//! Building requests. Every name is escaped here, so none can change the path or add a parameter.

use bytes::Bytes;
use http::Method;
use landfall_core::object::Object;
use landfall_core::plan::{MANAGER, manager_of};
use landfall_core::resource::Resource;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::Error;

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');

#[derive(Clone)]
pub struct Request {
    method: Method,
    path: String,
    query: Vec<(&'static str, String)>,
    accept: String,
    body: Option<(&'static str, Bytes)>,
    waits_for_webhooks: bool,
}

impl Request {
    /// A GET of `path`, which is not escaped and so must not contain user input.
    pub fn at(path: &str) -> Self {
        Self {
            method: Method::GET,
            path: path.to_owned(),
            query: Vec::new(),
            accept: "application/json, */*".to_owned(),
            body: None,
            waits_for_webhooks: true,
        }
    }

    /// A GET of an API version's discovery document.
    pub fn api_version(prefix: &str, api_version: &str) -> Self {
        let root = if api_version.contains('/') { "apis" } else { "api" };
        api_version.splitn(2, '/').fold(Self::at(&format!("{prefix}/{root}")), Self::below)
    }

    /// The CRD that defines `resource`.
    pub fn crd_of(resource: &Resource) -> Self {
        Self::at("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").below(&resource.crd_name())
    }

    pub fn collection(resource: &Resource, namespace: Option<&str>) -> Self {
        let root = Self::api_version("", &resource.api_version);
        match namespace.filter(|_| resource.is_namespaced) {
            Some(namespace) => root.below("namespaces").below(namespace).below(&resource.plural),
            None => root.below(&resource.plural),
        }
    }

    pub fn object(resource: &Resource, namespace: Option<&str>, name: &str) -> Self {
        Self::collection(resource, namespace).below(name)
    }

    /// A server-side apply.
    pub fn apply(resource: &Resource, object: &Object, is_forced: bool) -> Self {
        let request =
            Self::of(resource, object).with_body(Method::PATCH, "application/apply-patch+yaml", object.json());
        request.managed_by(manager_of(object)).with("fieldValidation", "Strict").with("force", is_forced)
    }

    /// A JSON patch.
    pub fn patch(resource: &Resource, object: &Object, patch: &Value) -> Self {
        Self::of(resource, object).with_body(Method::PATCH, "application/json-patch+json", patch)
    }

    /// A JSON merge patch.
    pub fn merge(resource: &Resource, object: &Object, patch: &Value) -> Self {
        Self::of(resource, object).with_body(Method::PATCH, "application/merge-patch+json", patch)
    }

    pub fn managed_by(mut self, manager: &str) -> Self {
        self.query.retain(|(key, _)| *key != "fieldManager");
        self.with("fieldManager", manager)
    }

    pub fn create(resource: &Resource, object: &Object) -> Self {
        Self::collection(resource, object.namespace()).with_body(Method::POST, "application/json", object.json())
    }

    /// Has a UID precondition, so that it cannot delete another object with the same name.
    pub fn delete(resource: &Resource, object: &Object, mut options: Value) -> Self {
        options["preconditions"]["uid"] = object.uid().into();
        let request = Self::of(resource, object);
        Self { method: Method::DELETE, body: Some(("application/json", encode(&options).into())), ..request }
    }

    pub fn is_write(&self) -> bool {
        self.method != Method::GET && !self.query.iter().any(|(key, _)| *key == "dryRun")
    }

    /// Turns off retries while a webhook is down, for a caller that reports the error and retries itself.
    pub fn fail_if_webhook_down(self, fails: bool) -> Self {
        Self { waits_for_webhooks: !fails, ..self }
    }

    pub(crate) fn waits_for_webhooks(&self) -> bool {
        self.waits_for_webhooks && self.method != Method::GET
    }

    pub(crate) fn accepting(self, media_types: &str) -> Self {
        Self { accept: media_types.to_owned(), ..self }
    }

    pub fn metadata_list(self) -> Self {
        self.accepting("application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json")
    }

    pub fn below(mut self, segment: &str) -> Self {
        self.path = format!("{}/{}", self.path, utf8_percent_encode(segment, SEGMENT));
        self
    }

    pub fn with(mut self, key: &'static str, value: impl ToString) -> Self {
        self.query.push((key, value.to_string()));
        self
    }

    pub fn named(self, name: Option<&str>) -> Self {
        let Some(name) = name else { return self };
        let name = name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        self.with("fieldSelector", format!("metadata.name={name}"))
    }

    pub fn dry_run(self) -> Self {
        self.with("dryRun", "All")
    }

    pub fn metadata_only(self) -> Self {
        self.accepting("application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1, application/json")
    }

    fn of(resource: &Resource, object: &Object) -> Self {
        Self::object(resource, object.namespace(), object.name())
    }

    fn with_body(self, method: Method, content_type: &'static str, body: &Value) -> Self {
        Self { method, body: Some((content_type, encode(body).into())), ..self }.with("fieldManager", MANAGER)
    }

    pub(super) fn to_http(&self) -> Result<http::Request<kube::client::Body>, Error> {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.query).finish();
        let uri = if query.is_empty() { self.path.clone() } else { format!("{}?{query}", self.path) };
        let mut builder = http::Request::builder().method(&self.method).uri(uri).header("accept", &self.accept);
        builder = builder.header("user-agent", concat!("landfall/", env!("CARGO_PKG_VERSION")));
        let built = match &self.body {
            Some((content_type, body)) => builder.header("content-type", *content_type).body(body.clone().into()),
            None => builder.body(kube::client::Body::empty()),
        };
        built.map_err(|error| Error::Untrusted(format!("the request cannot be made: {error}")))
    }
}

/// The server parses an apply as YAML, which rejects or folds some characters that JSON allows unescaped.
fn encode(body: &Value) -> String {
    let is_special =
        |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    let json = body.to_string();
    if !json.contains(is_special) {
        return json;
    }
    json.chars().map(|c| if is_special(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_change_the_path_or_the_query() {
        let pods = Resource::pods();
        let request = Request::object(&pods, Some("a/b"), "x?watch=1#").with("labelSelector", "a=b&c");
        assert_eq!(
            request.to_http().unwrap().uri(),
            "/api/v1/namespaces/a%2Fb/pods/x%3Fwatch%3D1%23?labelSelector=a%3Db%26c"
        );
    }

    /// This is why the requests are not built by kube.
    #[test]
    fn an_apply_escapes_what_the_server_would_fold() {
        use kube::core::params::{Patch, PatchParams};
        let body = serde_json::json!("a\u{85}b");
        assert_eq!(encode(&body), r#""a\u0085b""#);
        let kubes = kube::core::Request::new("/pods").patch("a", &PatchParams::apply("a"), &Patch::Apply(body));
        assert_eq!(kubes.unwrap().body(), "\"a\u{85}b\"".as_bytes());
    }
}
