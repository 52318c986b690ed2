//! The message of a revision.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use landfall_core::wording::cut;

const MAX_BYTES: usize = 300;
const CI_VARIABLES: [&str; 5] = ["GITHUB_SHA", "CI_COMMIT_SHA", "BUILDKITE_COMMIT", "CIRCLE_SHA1", "GIT_COMMIT"];

#[derive(Clone, Debug, Default)]
pub(crate) enum Message {
    #[default]
    None,
    Text(String),
    /// Looked up only for a new revision, so that an unchanged apply runs no `git`.
    Commit(PathBuf),
}

impl Message {
    pub(crate) async fn resolve(&self) -> Option<String> {
        let text = match self.clone() {
            Self::None => return None,
            Self::Text(text) => text,
            Self::Commit(folder) => tokio::task::spawn_blocking(move || commit(&folder)).await.ok()??,
        };
        Some(cut(text.trim(), MAX_BYTES)).filter(|text| !text.is_empty())
    }
}

fn commit(folder: &Path) -> Option<String> {
    let git = |args: &[&str]| Command::new("git").args(args).current_dir(folder).stdin(Stdio::null()).output().ok();
    let Some(log) = git(&["log", "-1", "--no-show-signature", "--format=%h %s"]).filter(|it| it.status.success())
    else {
        let id = CI_VARIABLES.iter().find_map(|name| std::env::var(name).ok().filter(|id| !id.is_empty()))?;
        return Some(id.chars().take(12).collect());
    };
    let is_dirty = git(&["diff", "--quiet", "HEAD", "--", "."]).is_some_and(|diff| diff.status.code() == Some(1));
    let suffix = if is_dirty { " (with uncommitted changes)" } else { "" };
    Some(format!("{}{suffix}", cut(String::from_utf8_lossy(&log.stdout).trim(), MAX_BYTES / 2)))
}
