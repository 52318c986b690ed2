//! Following a workload, and fetching its files. Both go on after a restart of the server.

use std::path::Path;
use std::time::Duration;

use landfall_client::{Error, Workload, unpack};
use landfall_core::wording::counted;

use super::Remote;
use crate::output::TransferBar;

const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// What has been printed, so that following can be interrupted and taken up again.
#[derive(Default)]
pub(super) struct Seen {
    /// `None` if the log is not shown.
    offset: Option<u64>,
    status: Option<String>,
}

impl Seen {
    pub(super) fn with_log() -> Self {
        Self { offset: Some(0), status: None }
    }
}

impl Remote<'_> {
    /// Returns the record for which `is_over` holds, or the latest if the output has been closed. Cancel safe.
    pub(super) async fn follow(
        &mut self,
        id: &str,
        seen: &mut Seen,
        is_over: impl Fn(&Workload) -> bool,
    ) -> Result<Workload, Error> {
        loop {
            // The final phase is stored after the whole log, so the record is read first.
            let workload = self.ask(async |client| client.workload(id).await).await?;
            while let Some(offset) = seen.offset.filter(|_| !self.output.is_output_closed()) {
                let (bytes, next) = self.ask(async |client| client.log(id, offset).await).await?;
                if bytes.is_empty() {
                    break;
                }
                self.output.remote_log(&bytes);
                seen.offset = Some(next);
            }
            if is_over(&workload) || self.output.is_output_closed() {
                return Ok(workload);
            }
            self.output.workload_status(&workload, &mut seen.status);
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    pub(super) async fn download(&mut self, id: &str, paths: &[String], folder: &Path) -> Result<(), Error> {
        let archive = self.ask(async |client| client.download(id, TransferBar::start("downloading")).await).await?;
        let unpacked = unpack(archive, paths, folder)?;
        unpacked.warnings.iter().for_each(|warning| crate::output::warn(warning));
        if !unpacked.paths.is_empty() {
            let (files, paths) = (counted(unpacked.files, "file"), unpacked.paths.join(", "));
            self.output.info(&format!("saved {files} in {}: {paths}", folder.display()));
        }
        Ok(())
    }
}
