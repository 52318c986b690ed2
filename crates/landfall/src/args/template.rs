//! The flags that set template values.

use std::path::PathBuf;

use clap::Args;
use landfall_engine::{Chart, Fault, Values};

#[derive(Args)]
#[command(next_help_heading = "Values, for a chart or .j2 files")]
pub(crate) struct TemplateArgs {
    /// Set a value, which is a string except in a chart; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Set a JSON value; may be repeated
    #[arg(long, value_name = "KEY=JSON")]
    set_json: Vec<String>,
    /// Read values from a YAML or JSON file; may be repeated
    #[arg(long, value_name = "FILE")]
    values: Vec<PathBuf>,
    /// Read values from environment variables with this prefix (KERNEL_ID becomes kernel_id); may be repeated
    #[arg(long, value_name = "PREFIX")]
    env_prefix: Vec<String>,
}

impl TemplateArgs {
    pub(super) fn needs_a_template(&self) -> bool {
        !self.set.is_empty() || !self.set_json.is_empty() || !self.values.is_empty()
    }

    pub(super) fn reads_stdin(&self) -> bool {
        self.values.iter().any(|path| path.as_os_str() == "-")
    }

    pub(super) fn add_to(&self, chart: Chart) -> Chart {
        let chart = self.values.iter().map(|path| path.to_string_lossy()).fold(chart, Chart::values);
        self.set_json.iter().fold(self.set.iter().fold(chart, Chart::set), Chart::set_json)
    }

    pub(super) fn values(&self) -> Result<Values, Fault> {
        let mut values = Values::default();
        for path in &self.values {
            let name = path.display().to_string();
            values = values.read(&name, &landfall_runtime::files::read_file(path)?)?;
        }
        for prefix in &self.env_prefix {
            let matching = std::env::vars_os().filter_map(|(name, value)| {
                Some((name.into_string().ok().filter(|name| name.starts_with(prefix))?, value))
            });
            let as_text = |(name, value): (String, std::ffi::OsString)| match value.into_string() {
                Ok(value) => Ok((name, value)),
                Err(_) => Err(Fault::new(format!("the variable {name} is not valid UTF-8"))),
            };
            values = values.set_prefixed(prefix, matching.map(as_text).collect::<Result<Vec<_>, _>>()?)?;
        }
        // Split here, because clap's errors would quote the argument, which may be a secret.
        let missing_equals = |flag: &str| {
            Fault::new(format!("{flag} has no \"=\"")).with_hint("write KEY=VALUE, in quotes if it has spaces")
        };
        for pair in &self.set_json {
            let (name, json) = pair.split_once('=').ok_or_else(|| missing_equals("--set-json"))?;
            values = values.set_json(name, json)?;
        }
        for pair in &self.set {
            let (name, text) = pair.split_once('=').ok_or_else(|| missing_equals("--set"))?;
            values = values.set(name, text)?;
        }
        Ok(values)
    }
}
