//! Requests to the server. Each is sent once, and can be repeated safely.

use std::fs::File;
use std::io::{self, Seek};
use std::time::Duration;

use futures::TryStreamExt;
use landfall_core::fault::Fault;
use landfall_runtime::api::{install_tls_provider, root_cause};
use reqwest::{Body, Method, RequestBuilder, Response, redirect};
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio_util::io::ReaderStream;

use crate::{Login, Workload};

const TIMEOUT: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const STALL_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{detail}")]
    Refused { status: u16, detail: String, field: Option<String> },
    /// No answer, or one that says to try again.
    #[error("the server cannot be used: {0}")]
    Unavailable(String),
    #[error("{0}")]
    Local(Fault),
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        match root_cause(&error) {
            why if why.contains("certificate") => Fault::new(format!("the server is not trusted: {why}"))
                .with_hint("SSL_CERT_FILE names a file of trusted CAs")
                .into(),
            why => Self::Unavailable(why),
        }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Local(fault)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Fault::new(format!("a local file cannot be used: {}", root_cause(&error))).into()
    }
}

pub struct Client {
    http: reqwest::Client,
    login: Login,
}

impl Client {
    pub fn new(login: Login) -> Result<Self, Error> {
        install_tls_provider();
        let builder = reqwest::Client::builder().redirect(redirect::Policy::none()).connect_timeout(CONNECT_TIMEOUT);
        Ok(Self { http: if login.is_local() { builder.no_proxy() } else { builder }.build()?, login })
    }

    pub fn server(&self) -> &str {
        &self.login.server
    }

    pub async fn user(&self) -> Result<String, Error> {
        json(self.request(Method::GET, "me")).await?["user"].as_str().map(str::to_owned).ok_or_else(not_landfall)
    }

    pub async fn max_file_size(&self) -> Result<u64, Error> {
        json(self.request(Method::GET, "profiles")).await?["maxFileSize"].as_u64().ok_or_else(not_landfall)
    }

    /// The same `key` launches nothing new.
    pub async fn launch(&self, request: &Value, key: &str) -> Result<Workload, Error> {
        workload(self.request(Method::POST, "workloads").header("idempotency-key", key).json(request)).await
    }

    pub async fn workload(&self, id: &str) -> Result<Workload, Error> {
        workload(self.request(Method::GET, &format!("workloads/{id}"))).await
    }

    pub async fn stop(&self, id: &str) -> Result<Workload, Error> {
        workload(self.request(Method::POST, &format!("workloads/{id}/stop"))).await
    }

    /// Newest first.
    pub async fn list(&self, query: &[(&str, String)]) -> Result<Vec<Workload>, Error> {
        let Value::Array(items) = json(self.request(Method::GET, "workloads").query(query)).await?["items"].take()
        else {
            return Err(not_landfall());
        };
        items.into_iter().map(Workload::read).collect::<Option<_>>().ok_or_else(not_landfall)
    }

    /// The next part of a log, and the offset after it.
    pub async fn log(&self, id: &str, offset: u64) -> Result<(Vec<u8>, u64), Error> {
        let response =
            send(self.request(Method::GET, &format!("workloads/{id}/logs?offset={offset}")).timeout(STALL_TIMEOUT))
                .await?;
        let next = response
            .headers()
            .get("landfall-offset")
            .and_then(|next| next.to_str().ok()?.parse().ok())
            .ok_or_else(not_landfall)?;
        Ok((response.bytes().await?.into(), next))
    }

    /// Returns the upload's id. `progress` gets the bytes so far, and the whole size.
    pub async fn upload(
        &self,
        mut archive: &File,
        mut progress: impl FnMut(u64, u64) + Send + 'static,
    ) -> Result<String, Error> {
        let (size, mut sent) = (archive.metadata()?.len(), 0);
        let (has_moved, mut moves) = tokio::sync::watch::channel(());
        archive.rewind()?;
        let chunks = ReaderStream::with_capacity(tokio::fs::File::from_std(archive.try_clone()?), 256 << 10)
            .inspect_ok(move |chunk| {
                sent += chunk.len() as u64;
                progress(sent, size);
                has_moved.send_replace(());
            });
        let request = self
            .request(Method::POST, "uploads")
            .header("content-length", size)
            .header("content-type", "application/x-tar");
        let upload = async { Ok::<Value, Error>(send(request.body(Body::wrap_stream(chunks))).await?.json().await?) };
        let stall = async {
            while let Ok(moved) = tokio::time::timeout(STALL_TIMEOUT, moves.changed()).await {
                // The whole body has been sent, and only the answer is missing.
                if moved.is_err() {
                    return tokio::time::sleep(STALL_TIMEOUT).await;
                }
            }
        };
        let answer = tokio::select! {
            answer = upload => answer?,
            () = stall => return Err(Error::Unavailable("the upload has stalled".to_owned())),
        };
        answer["id"].as_str().map(str::to_owned).ok_or_else(not_landfall)
    }

    /// Into a temporary file, so that a broken transfer changes none of the user's.
    pub async fn download(&self, id: &str, mut progress: impl FnMut(u64, u64)) -> Result<File, Error> {
        let stalled = |_| Error::Unavailable("the download has stalled".to_owned());
        let request = self.request(Method::GET, &format!("workloads/{id}/files"));
        let mut response = tokio::time::timeout(STALL_TIMEOUT, send(request)).await.map_err(stalled)??;
        let (mut file, size, mut received) =
            (tokio::fs::File::from_std(tempfile::tempfile()?), response.content_length(), 0);
        while let Some(chunk) = tokio::time::timeout(STALL_TIMEOUT, response.chunk()).await.map_err(stalled)?? {
            file.write_all(&chunk).await?;
            received += chunk.len() as u64;
            progress(received, size.unwrap_or(received));
        }
        file.flush().await?;
        Ok(file.into_std().await)
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}/v1/{path}", self.login.server)).bearer_auth(&self.login.token)
    }
}

async fn send(request: RequestBuilder) -> Result<Response, Error> {
    let response = request.send().await?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let problem: Value = response.json().await.unwrap_or_default();
    let [detail, field] = ["detail", "field"].map(|key| problem[key].as_str().map(str::to_owned));
    Err(match (status.as_u16(), detail) {
        (429 | 500.., Some(detail)) => Error::Unavailable(detail),
        (status, Some(detail)) => Error::Refused { status, detail, field },
        // An ingress controller answers 404 for a moment while the server's pods are replaced.
        (404 | 429 | 500.., None) => Error::Unavailable(format!("something at its address answers {status}")),
        (code, None) => {
            Error::Refused { status: code, detail: format!("a proxy in front of the server answers {status}"), field }
        }
    })
}

async fn json(request: RequestBuilder) -> Result<Value, Error> {
    serde_json::from_slice(&send(request.timeout(TIMEOUT)).await?.bytes().await?).map_err(|_| not_landfall())
}

async fn workload(request: RequestBuilder) -> Result<Workload, Error> {
    Workload::read(json(request).await?).ok_or_else(not_landfall)
}

fn not_landfall() -> Error {
    Fault::new("the answer is not that of a Landfall server of this version")
        .with_hint("check the server's address")
        .into()
}
