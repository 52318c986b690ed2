//! The input of the commands that also take a chart.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use landfall_engine::{Chart, Fault, Faults};

use super::Input;

#[derive(Args)]
#[command(next_help_heading = "Charts", group = ArgGroup::new("source").args(["filename", "kustomize", "chart"]).required(true).multiple(true))]
pub(crate) struct ChartArgs {
    /// A Helm chart: a folder, an archive, a URL, oci://… or REPOSITORY/NAME; needs helm
    #[arg(long, value_name = "CHART", conflicts_with_all = ["kustomize", "recursive", "env_prefix"])]
    chart: Option<String>,
    /// The chart's version, or a constraint
    #[arg(long, value_name = "VERSION", requires = "chart")]
    version: Option<String>,
    /// The URL of the chart's repository
    #[arg(long, value_name = "URL", requires = "chart")]
    repo: Option<String>,
    /// Set values that stay strings; may be repeated
    #[arg(long, value_name = "KEY=VALUE", requires = "chart")]
    set_string: Vec<String>,
    /// Set values to the contents of files; may be repeated
    #[arg(long, value_name = "KEY=FILE", requires = "chart")]
    set_file: Vec<String>,
    /// Start from the release's current values
    #[arg(long, requires = "chart", conflicts_with = "reset_values")]
    reuse_values: bool,
    /// Drop the release's current values, even if no others are given
    #[arg(long, requires = "chart")]
    reset_values: bool,
}

impl ChartArgs {
    /// The folder whose git commit describes the input.
    pub(crate) fn checkout(&self, input: &Input) -> PathBuf {
        let path = input.first_path().cloned().or_else(|| self.chart.clone().map(PathBuf::from));
        let path = path.and_then(|path| path.canonicalize().ok()).unwrap_or_default();
        path.ancestors().find(|folder| folder.is_dir()).map_or_else(|| ".".into(), Into::into)
    }

    pub(crate) fn chart(&self, input: &Input) -> Result<Option<Chart>, Faults> {
        let Some(reference) = &self.chart else {
            // clap does not require an argument that conflicts with one which is given.
            let is_stray = self.version.is_some() || self.repo.is_some() || self.reuse_values || self.reset_values;
            let is_stray = is_stray || !self.set_string.is_empty() || !self.set_file.is_empty();
            return if is_stray {
                Err(Fault::new("a flag for charts is given without --chart").into())
            } else {
                Ok(None)
            };
        };
        if input.is_given() {
            let fault = Fault::new("-f names manifests, which cannot go with --chart");
            return Err(fault.with_hint("pass a values file with --values").into());
        }
        let chart = Chart::new(reference).reuse_values(self.reuse_values).reset_values(self.reset_values);
        let chart = self.repo.iter().fold(self.version.iter().fold(chart, Chart::version), Chart::repository);
        let chart = self.set_file.iter().fold(self.set_string.iter().fold(chart, Chart::set_string), Chart::set_file);
        Ok(Some(input.template.add_to(chart)))
    }
}
