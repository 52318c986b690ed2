//! Moving a job's upload into its pod, and its result out. Both can be repeated after a crash.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use landfall_core::wording::cut;
use landfall_runtime::retry::Backoff;
use serde_json::Value;
use tokio::io::{AsyncWriteExt, sink};
use tokio::sync::mpsc::UnboundedSender;

use super::worker::Worker;
use crate::cluster::{ExecError, Exit};
use crate::record::Description;
use crate::storage::Storage;
use crate::store::{FileKind, with_timeout};
use crate::workload::helper::{Helper, SIGNAL_FOLDER, STOPPED, Task, WORK_FOLDER};

/// The program may run as any user, and must be able to change its files.
const UNPACK: &str =
    r#"cd "$1" && tar -xof - && cat >/dev/null && find . -mindepth 1 ! -type l -exec chmod a+rwX {} +"#;
/// A path that is itself a link stands for what it leads to.
const PACK: &str = r#"cd "$1" || exit; shift
for path; do shift; it=./$path
  if [ -L "$it" ] && [ -f "$it" ]; then cp -pL "$it" "$it.$$" && mv "$it.$$" "$it" || exit; fi
  if [ -L "$it" ]; then it=$it/.; fi
  if [ -e "$it" ]; then set -- "$@" "$it"; else echo "it has not made $path" >&2; fi
done
[ $# = 0 ] || tar -cf - "$@""#;
/// Does as the kubelet would: SIGTERM, and SIGKILL after 10 s. The program's processes mount `$1`, and not `$2`.
const TERMINATE: &str = r#"touch "$3"
own() { for p in /proc/[0-9]*; do grep -qs " $1 " $p/mountinfo && ! grep -qs " $2 " $p/mountinfo && echo ${p#/proc/}; done; }
for p in $(own "$1" "$2"); do grep -qs '^PPid:.0$' /proc/$p/status && kill $p; done
end=$(($(date +%s) + 10))
while left=$(own "$1" "$2"); [ -n "$left" ] && [ $(date +%s) -le $end ]; do sleep 0.2; done
[ -z "$left" ] || kill -KILL $left; :"#;
/// nbformat writes each key of an error's output on a line of its own, with this indentation.
const LAST_EXCEPTION: &str = r#"grep -A 1 '^     "ename": ' "$1/$2" | tail -n 2 | cut -c -20000"#;
const RELEASE_INTERVAL: Duration = Duration::from_secs(3);

pub(super) struct Transfer {
    pub(super) worker: Worker,
    pub(super) description: Description,
    pub(super) helper: Helper,
    /// For the workload's log.
    pub(super) notices: UnboundedSender<String>,
}

impl Transfer {
    /// Does the helper's task, and then lets it exit. Returns only why that has failed for good.
    pub(super) async fn run(self) -> Result<Infallible, String> {
        self.attempt_until_stopped().await?;
        let signal = ["touch \"$1\"", &Helper::signal_file(self.helper.container())];
        loop {
            // The helper's exit cuts this exec short, so only the pod's status tells whether it has worked.
            let _ = self.worker.context.cluster.exec(&self.helper, &signal, None, (sink(), 0)).await;
            tokio::time::sleep(RELEASE_INTERVAL).await;
        }
    }

    /// Ends the program, so that its files are whole and final. If that fails, they are kept as they are.
    pub(super) async fn terminate_program(&self) {
        let words = [TERMINATE, WORK_FOLDER, SIGNAL_FOLDER, &Helper::signal_file(STOPPED)];
        let _ = self.worker.context.cluster.exec(&self.helper, &words, None, (sink(), 0)).await;
    }

    /// An outage is waited out, since the files are safe where they are. A workload that must stop gets three attempts.
    pub(super) async fn attempt_until_stopped(&self) -> Result<(), String> {
        let is_upload = self.helper.task == Task::Upload;
        let what = if is_upload { "its upload cannot be unpacked" } else { "its results cannot be kept" };
        let (mut backoff, mut failures) = (Backoff::for_reconciles(), 0);
        loop {
            let error = match if is_upload { self.upload().await } else { self.collect().await } {
                Ok(exit) if exit.has_succeeded => return Ok(()),
                Ok(exit) => return Err(format!("{what} whole: {}", exit.message)),
                Err(error) => error,
            };
            failures += 1;
            let is_final = match &error {
                ExecError::TooLarge(_) => true,
                ExecError::Cluster(error) => error.code() == Some(403),
                ExecError::Storage(error) => is_upload && error.kind() == io::ErrorKind::NotFound,
            };
            tracing::warn!(workload = self.description.id, error = error.to_string(), "files cannot be moved");
            // The storage's own message names its address.
            let why = match error {
                ExecError::Storage(_) => "the server's storage has failed".to_owned(),
                other => other.to_string(),
            };
            if is_final || failures >= 3 && (self.worker.stop.is_cancelled() || self.helper.task == Task::Wait) {
                return Err(format!("{what}: {why}"));
            } else if failures == 3 {
                let _ = self.notices.send(format!("{what} yet, and this is tried again: {why}"));
            }
            tokio::time::sleep(backoff.next_delay()).await;
        }
    }

    async fn upload(&self) -> Result<Exit, ExecError> {
        let (_, archive) = self.storage()?.read(self.description.upload.as_deref().unwrap_or_default()).await?;
        self.worker.context.cluster.exec(&self.helper, &[UNPACK, WORK_FOLDER], Some(archive), (sink(), 0)).await
    }

    async fn collect(&self) -> Result<Exit, ExecError> {
        let (context, Description { id, user, download, .. }) = (&self.worker.context, &self.description);
        with_timeout(context.store.add_file(id, user, FileKind::Result)).await.map_err(io::Error::other)?;
        let exception = self.exception().await?;
        let words: Vec<&str> = [PACK, WORK_FOLDER].into_iter().chain(download.iter().map(String::as_str)).collect();
        let mut archive = self.storage()?.writer(id);
        let exit =
            context.cluster.exec(&self.helper, &words, None, (&mut archive, context.config.files.max_size())).await;
        match exit {
            Ok(_) => archive.shutdown().await?,
            Err(_) => drop(archive.abort().await),
        }
        let exit = exit?;
        let result = (Some(exit.size), Some(self.helper.pod.clone()), exception);
        let stored = self.worker.update_status(None, |it| (it.result_size, it.result_pod, it.exception) = result);
        stored.await.map_err(io::Error::other)?;
        exit.message.lines().filter(|_| exit.has_succeeded).for_each(|line| drop(self.notices.send(line.to_owned())));
        Ok(exit)
    }

    /// From the executed notebook, since the log has it only amid papermill's own traceback.
    async fn exception(&self) -> Result<Option<String>, ExecError> {
        let Some(notebook) = self.description.download.first().filter(|_| self.description.notebook.is_some()) else {
            return Ok(None);
        };
        let (mut lines, words) = (Vec::new(), [LAST_EXCEPTION, WORK_FOLDER, notebook]);
        self.worker.context.cluster.exec(&self.helper, &words, None, (&mut lines, 1 << 20)).await?;
        let lines = String::from_utf8_lossy(&lines);
        let value = |line: &str| serde_json::from_str::<Value>(line.split_once(": ")?.1.trim_end_matches(',')).ok();
        let parts: Vec<String> = lines.lines().filter_map(|line| Some(value(line)?.as_str()?.to_owned())).collect();
        Ok((!parts.is_empty()).then(|| cut(parts.join(": ").trim_end_matches(": "), 2000)))
    }

    fn storage(&self) -> io::Result<&Storage> {
        self.worker.context.storage.as_ref().map_err(|why| io::Error::other(why.clone()))
    }
}
