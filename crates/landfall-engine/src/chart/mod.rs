//! Charts. The user's own Helm renders them.

mod crds;
mod helm;
mod rendering;

use std::fmt;

use landfall_core::fault::{Fault, Faults};
use landfall_core::helm::read_output;
use landfall_core::rendered::{Rendered, rendered};

use self::helm::Helm;
pub(crate) use self::rendering::Renderer;

/// A Helm chart and its values, which mean what they mean to `helm upgrade --install`.
///
/// It needs Helm 3.17 or later on `PATH`.
#[derive(Clone, Default)]
#[must_use]
pub struct Chart {
    reference: String,
    version: Option<String>,
    repository: Option<String>,
    /// Helm's flags, and their values.
    values: Vec<(&'static str, String)>,
    reuses_values: bool,
    resets_values: bool,
}

impl Chart {
    /// A folder, an archive, a URL, `oci://…`, or `REPOSITORY/NAME`.
    pub fn new(reference: impl Into<String>) -> Self {
        Self { reference: reference.into(), ..Self::default() }
    }

    /// Helm's `--version`: a version, or a constraint.
    pub fn version(self, version: impl Into<String>) -> Self {
        Self { version: Some(version.into()), ..self }
    }

    /// Helm's `--repo`.
    pub fn repository(self, url: impl Into<String>) -> Self {
        Self { repository: Some(url.into()), ..self }
    }

    /// Helm's `--values`: a file, a URL, or `-` for standard input.
    pub fn values(self, file: impl Into<String>) -> Self {
        self.with("--values", file.into())
    }

    /// Helm's `--set`.
    pub fn set(self, pairs: impl Into<String>) -> Self {
        self.with("--set", pairs.into())
    }

    /// Helm's `--set-string`.
    pub fn set_string(self, pairs: impl Into<String>) -> Self {
        self.with("--set-string", pairs.into())
    }

    /// Helm's `--set-file`.
    pub fn set_file(self, pairs: impl Into<String>) -> Self {
        self.with("--set-file", pairs.into())
    }

    /// Helm's `--set-json`.
    pub fn set_json(self, pairs: impl Into<String>) -> Self {
        self.with("--set-json", pairs.into())
    }

    /// Helm's `--reuse-values`.
    pub fn reuse_values(self, reuses_values: bool) -> Self {
        Self { reuses_values, ..self }
    }

    /// Helm's `--reset-values`.
    pub fn reset_values(self, resets_values: bool) -> Self {
        Self { resets_values, ..self }
    }

    /// Its CRDs, objects and hooks, as `helm template` gives them without a cluster. This blocks.
    pub fn render(&self, release: &str, namespace: Option<&str>) -> Result<Vec<Rendered>, Faults> {
        if self.reuses_values {
            let fault = Fault::new("render does not read the cluster, where the earlier values are");
            return Err(fault.with_hint("use landfall diff, or pass the output of helm get values to --values").into());
        }
        let helm = Helm::fetch(self)?;
        let namespace = namespace.map(|name| format!("--namespace={name}"));
        let flags: Vec<String> = namespace.into_iter().chain(["--include-crds".to_owned()]).collect();
        let (manifests, faults) =
            read_output(&String::from_utf8_lossy(&helm.render(&["template"], release, flags)?), "", |_| true);
        Faults::check(faults)?;
        Ok(manifests.into_iter().map(|manifest| rendered(manifest.object)).collect())
    }

    fn with(mut self, flag: &'static str, value: String) -> Self {
        self.values.push((flag, value));
        self
    }
}

/// Prints no values, which may be secret.
impl fmt::Debug for Chart {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Chart").field("version", &self.version).finish_non_exhaustive()
    }
}
