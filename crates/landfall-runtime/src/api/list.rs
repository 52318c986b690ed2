//! Paginated lists.

use landfall_core::object::Object;
use landfall_core::resource::Resource;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Error, Reply, Request};

pub struct Listing {
    pub objects: Vec<Object>,
    /// The `resourceVersion` to watch from.
    pub version: String,
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: PageMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMetadata {
    resource_version: String,
    r#continue: String,
}

/// `call` sends each page's request, and `keep` filters and trims its objects.
pub async fn list<Call: Future<Output = Result<Reply, Error>>>(
    resource: &Resource,
    request: Request,
    call: impl Fn(Request) -> Call,
    keep: impl Fn(Object) -> Option<Object>,
) -> Result<Listing, Error> {
    // A whole page is held in memory, and objects of these kinds can be a megabyte each.
    let page_size = match resource.kind.as_str() {
        "CustomResourceDefinition" => 20,
        "ConfigMap" | "Secret" | "Node" => 250,
        _ => 1000,
    };
    let first_page = request.with("limit", page_size);
    let (mut objects, mut next) = (Vec::new(), None);
    loop {
        let request =
            next.as_ref().map_or_else(|| first_page.clone(), |token| first_page.clone().with("continue", token));
        let reply = match call(request).await {
            Err(error) if error.code() == Some(410) && next.take().is_some() => {
                objects.clear();
                continue;
            }
            reply => reply?,
        };
        let page: Page<'_> = reply.parse()?;
        for item in page.items.into_iter().flatten() {
            let mut object: Object = super::parse(item.get().as_bytes())?;
            object.set(&["apiVersion"], resource.api_version.as_str());
            object.set(&["kind"], resource.kind.as_str());
            objects.extend(keep(object));
        }
        if page.metadata.r#continue.is_empty() {
            return Ok(Listing { objects, version: page.metadata.resource_version });
        }
        next = Some(page.metadata.r#continue);
    }
}
