//! Users' archives, in a folder or in S3-compatible storage. They are only ever streamed.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use object_store::aws::AmazonS3Builder;
use object_store::buffered::BufWriter;
use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use object_store::{ClientConfigKey, ObjectStore, ObjectStoreExt};

use crate::config::Config;
use crate::store::Database;

/// A transfer holds about three of these in memory.
const PART_BYTES: usize = 8 << 20;
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

#[derive(Debug)]
pub(crate) struct Storage {
    objects: Arc<dyn ObjectStore>,
    folder: Option<PathBuf>,
}

impl Storage {
    pub(crate) fn open(config: &Config, database: &Database) -> Result<Self, String> {
        let folder = match config.files.storage.as_deref() {
            Some(url) if let Some(path) = url.strip_prefix("s3://") => {
                return Self::in_bucket(path).map_err(|error| error.to_string());
            }
            Some(folder) => config.path.as_deref().and_then(Path::parent).unwrap_or(Path::new("")).join(folder),
            None => database.files_folder().map_err(|fault| fault.message)?,
        };
        Self::in_folder(&folder).map_err(|error| format!("{}: {error}", folder.display()))
    }

    /// The endpoint and the credentials come from the usual `AWS_` variables.
    fn in_bucket(path: &str) -> object_store::Result<Self> {
        let (bucket, prefix) = path.split_once('/').unwrap_or((path, ""));
        let option = |key| object_store::aws::AmazonS3ConfigKey::Client(key);
        // The default timeout covers a whole download.
        let builder =
            AmazonS3Builder::from_env().with_bucket_name(bucket).with_config(option(ClientConfigKey::Timeout), "6h");
        let bucket = builder.with_config(option(ClientConfigKey::ReadTimeout), "2m").build()?;
        Ok(Self { objects: Arc::new(PrefixStore::new(bucket, prefix)), folder: None })
    }

    fn in_folder(folder: &Path) -> io::Result<Self> {
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(folder)?;
        Ok(Self {
            objects: Arc::new(LocalFileSystem::new_with_prefix(folder)?.with_fsync(true)),
            folder: Some(folder.to_owned()),
        })
    }

    /// The archive appears, whole, when the writer is shut down.
    pub(crate) fn writer(&self, id: &str) -> BufWriter {
        BufWriter::with_capacity(self.objects.clone(), key(id), PART_BYTES).with_max_concurrency(2)
    }

    /// Its size, and its bytes.
    pub(crate) async fn read(&self, id: &str) -> io::Result<(u64, BoxStream<'static, io::Result<Bytes>>)> {
        let found = self.objects.get(&key(id)).await?;
        Ok((found.meta.size, found.into_stream().map_err(io::Error::from).boxed()))
    }

    pub(crate) async fn delete(&self, id: &str) -> io::Result<()> {
        match self.objects.delete(&key(id)).await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            other => Ok(other?),
        }
    }

    /// Deletes what a killed server had half written, which the library names `ID.tar#N` and cannot delete. This blocks.
    pub(crate) fn delete_abandoned_parts(&self) {
        for file in self.folder.iter().flat_map(fs::read_dir).flatten().flatten() {
            let age = file.metadata().and_then(|it| it.modified()).ok().and_then(|time| time.elapsed().ok());
            if file.file_name().to_string_lossy().contains(".tar#") && age > Some(ABANDONED_AFTER) {
                let _ = fs::remove_file(file.path());
            }
        }
    }
}

fn key(id: &str) -> object_store::path::Path {
    format!("{id}.tar").into()
}
