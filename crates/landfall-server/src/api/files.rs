//! Uploads and results.

use std::io;
use std::path::Path;
use std::time::Duration;

use axum::Json;
use axum::body::{Body, Bytes, HttpBody};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use landfall_core::archive::{self, inner_path};
use object_store::buffered::BufWriter;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::sync::oneshot;
use tokio_util::io::{ReaderStream, StreamReader, SyncIoBridge};
use utoipa::{IntoParams, ToSchema};

use super::caller::{Caller, invalid};
use super::extract::{Id, Parameters};
use super::problem::{PROBLEM, Problem};
use crate::storage::Storage;
use crate::store::{FileKind, with_timeout};
use crate::validation::FieldError;
use crate::{Context, identifiers};

pub(super) const UPLOADS: &str = "/v1/uploads";
const TAR: &str = "application/x-tar";
const STALL_TIMEOUT: Duration = Duration::from_secs(60);
const PIPE_BYTES: usize = 1 << 20;

type Chunks = BoxStream<'static, io::Result<Bytes>>;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct FileQuery {
    /// The body is the one file at this path, and not a tar archive.
    path: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Upload {
    /// For a job's `upload`. It lasts for a day after its last launch.
    id: String,
}

pub(super) fn storage<'a>(context: &'a Context, field: &str) -> Result<&'a Storage, Problem> {
    let why = "this server has nowhere to keep files; its administrator must set files.storage";
    context.storage.as_ref().map_err(|_| Problem::about(StatusCode::UNPROCESSABLE_ENTITY, FieldError::new(field, why)))
}

/// Send the files that a job starts with
#[utoipa::path(post, path = "/v1/uploads", params(FileQuery),
    request_body(description = "An uncompressed tar archive", content_type = TAR),
    responses(
        (status = 201, description = "It is stored", body = Upload),
        (status = "default", description = "An error; 413 if it is too large", body = Problem, content_type = PROBLEM),
    ))]
pub(super) async fn upload(
    caller: Caller,
    Parameters(query): Parameters<FileQuery>,
    body: Body,
) -> Result<(StatusCode, Json<Upload>), Problem> {
    let (revoked, listener, id) = (caller.revoked(), caller.listen()?, identifiers::random(16)?);
    let Caller { context, token, .. } = &listener.caller;
    let (mut archive, limit, size) =
        (storage(context, "upload")?.writer(&id), context.config.files.max_size(), body.size_hint().exact());
    let mut chunks: Chunks = body.into_data_stream().map(|chunk| chunk.map_err(io::Error::other)).boxed();
    if size > Some(limit) {
        return Err(too_large(limit));
    } else if let Some(path) = query.path {
        let size = size.ok_or_else(|| FieldError::new("Content-Length", "is needed for a single file"))?;
        let wrapping = inner_path(Path::new(&path)).and_then(|path| archive::wrapping(&path, size).ok());
        let wrapping = wrapping.ok_or_else(|| FieldError::new("path", "must be a relative path, without \"..\""))?;
        let [before, after] = wrapping.map(|bytes| stream::iter([Ok(bytes.into())]));
        chunks = before.chain(chunks).chain(after).boxed();
    }
    with_timeout(context.store.add_file(&id, &token.user, FileKind::Upload)).await?;
    let copied = tokio::select! {
        copied = copy_checked(chunks, &mut archive, limit) => copied,
        () = revoked => Err(if context.shutdown.is_cancelled() { Problem::unavailable("the server is shutting down") } else { invalid() }),
    };
    if let Err(problem) = copied {
        let _ = archive.abort().await;
        return Err(problem);
    }
    archive.shutdown().await.map_err(storage_failed)?;
    Ok((StatusCode::CREATED, Json(Upload { id })))
}

/// Checks the archive's paths as it passes.
async fn copy_checked(mut chunks: Chunks, archive: &mut BufWriter, limit: u64) -> Result<(), Problem> {
    let (mut to_check, checked) = tokio::io::duplex(PIPE_BYTES);
    let source = io::BufReader::with_capacity(PIPE_BYTES, SyncIoBridge::new(checked));
    let check =
        tokio::task::spawn_blocking(|| archive::walk(source, |_, place| place.map(drop).map_err(io::Error::other)));
    let (mut size, incomplete) = (0, || Problem::from(FieldError::new("upload", "has not arrived whole")));
    while let Some(chunk) = tokio::time::timeout(STALL_TIMEOUT, chunks.next()).await.map_err(|_| incomplete())? {
        let chunk = chunk.map_err(|_| incomplete())?;
        size += chunk.len() as u64;
        if size > limit {
            return Err(too_large(limit));
        }
        // The check ends at a fault, or before the archive's final padding.
        let _ = to_check.write_all(&chunk).await;
        archive.put(chunk).await.map_err(|error| storage_failed(error.into()))?;
    }
    drop(to_check);
    match check.await.map_err(io::Error::other).flatten() {
        Ok(()) if size > 0 => Ok(()),
        Ok(()) => Err(FieldError::new("upload", "is empty").into()),
        Err(error) => {
            Err(FieldError::new("upload", format!("is not a safe, uncompressed tar archive: {error}")).into())
        }
    }
}

/// Fetch what a job has kept
#[utoipa::path(get, path = "/v1/workloads/{id}/files", params(("id" = String, Path), FileQuery), responses(
    (status = 200, description = "A tar archive. The job wrote it, so unpack it with care.", content_type = TAR),
    (status = "default", description = "An error; 410 if it has expired", body = Problem, content_type = PROBLEM),
))]
pub(super) async fn download(
    caller: Caller,
    Id(id): Id,
    Parameters(query): Parameters<FileQuery>,
) -> Result<Response, Problem> {
    if caller.record(&id).await?.status.result_size.is_none_or(|size| size == 0) {
        return Err(Problem::new(StatusCode::NOT_FOUND, "it has kept no files"));
    } else if !caller.context.store.keeps_result(&id).await? {
        return Err(Problem::new(StatusCode::GONE, "its files have expired and were deleted"));
    }
    let (revoked, listener) = (caller.revoked(), caller.listen()?);
    let whole = storage(&listener.caller.context, "download")?.read(&id).await.map_err(storage_failed)?;
    let (kind, (size, chunks)) = match query.path {
        None => (TAR, whole),
        Some(path) => ("application/octet-stream", one_file(whole.1, path).await?),
    };
    // The listener holds the stream's permit. A body that is cut short of its length aborts the connection.
    let chunks = chunks.take_until(async move { (revoked.await, listener) });
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_DISPOSITION, "attachment"),
        (header::CONTENT_LENGTH, &size.to_string()),
    ];
    Ok((headers, Body::from_stream(chunks)).into_response())
}

async fn one_file(chunks: Chunks, path: String) -> Result<(u64, Chunks), Problem> {
    let ((found, size), (sink, file)) = (oneshot::channel(), tokio::io::duplex(PIPE_BYTES));
    let (source, mut wanted) = (SyncIoBridge::new(StreamReader::new(chunks)), Some((found, SyncIoBridge::new(sink))));
    let walk = tokio::task::spawn_blocking(move || {
        archive::walk(source, |entry, place| {
            let is_it = place.ok().map(|place| place.path) == inner_path(Path::new(&path))
                && entry.header().entry_type().is_file();
            let Some((found, mut sink)) = wanted.take_if(|_| is_it) else { return Ok(()) };
            let _ = found.send(entry.size());
            // The error only ends the walk.
            io::copy(entry, &mut sink).and(Err(io::ErrorKind::Interrupted.into()))
        })
    });
    let Ok(size) = size.await else {
        walk.await.map_err(io::Error::other).flatten().map_err(storage_failed)?;
        return Err(Problem::new(StatusCode::NOT_FOUND, "it has kept no such file"));
    };
    Ok((size, ReaderStream::with_capacity(file, 64 << 10).boxed()))
}

fn too_large(limit: u64) -> Problem {
    Problem::about(
        StatusCode::PAYLOAD_TOO_LARGE,
        FieldError::new("upload", format!("is larger than the limit of {} MB", limit >> 20)),
    )
}

fn storage_failed(error: io::Error) -> Problem {
    tracing::warn!(error = error.to_string(), "the storage has failed");
    Problem::unavailable("the server's storage cannot be used at the moment; try again")
}
