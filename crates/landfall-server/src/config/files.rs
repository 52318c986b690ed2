//! Where uploads and results are stored, and how large they may be.

use landfall_engine::Memory;
use serde::Deserialize;

use super::Images;
use crate::validation::{FieldError, Parsed};

/// S3 takes 10,000 parts.
const MAX_SIZE: u64 = 64 << 30;

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Files {
    /// A folder, or `s3://BUCKET/PREFIX`.
    pub(crate) storage: Option<String>,
    max_size: Option<Parsed<Memory>>,
    helper_image: Option<String>,
}

impl Files {
    pub(crate) fn max_size(&self) -> u64 {
        self.max_size.map_or(2 << 30, |size| size.0.bytes())
    }

    /// Its `sh` and `tar` move the files, so that the user's image needs neither.
    pub(crate) fn helper_image(&self) -> &str {
        self.helper_image.as_deref().unwrap_or("busybox:1.36")
    }

    pub(super) fn field_errors(&self) -> Vec<FieldError> {
        let is_unknown = self.storage.as_ref().is_some_and(|url| url.contains("://") && !url.starts_with("s3://"));
        let storage = is_unknown.then(|| FieldError::new("storage", "must be a folder, or s3://BUCKET/PREFIX"));
        let size = (self.max_size() > MAX_SIZE).then(|| FieldError::new("maxSize", "must be at most 64GB"));
        let image = Images(None).check(self.helper_image()).err().map(|why| FieldError::new("helperImage", why));
        storage.into_iter().chain(size).chain(image).collect()
    }
}
