//! Calling `helm`. Everything here blocks.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use landfall_core::fault::Fault;
use landfall_runtime::api::is_loopback;
use landfall_runtime::files::{read_bounded, unreadable};
use tempfile::TempDir;

use super::Chart;

/// The first with `--take-ownership`.
const OLDEST: (u32, u32) = (3, 17);
const INSTALL: &str = "install Helm 3.17 or later: https://helm.sh/docs/intro/install";

/// A chart on disk, and its values. Both stay the same however often it is rendered.
pub(super) struct Helm {
    folder: TempDir,
    chart: PathBuf,
    values: Vec<OsString>,
    /// The text of `crds/`, which may have `# Source:` comments of its own.
    pub(super) crd_files: String,
}

impl Helm {
    pub(super) fn fetch(chart: &Chart) -> Result<Self, Fault> {
        if std::env::var("HELM_DRIVER")
            .is_ok_and(|driver| !matches!(&*driver.to_lowercase(), "" | "secret" | "secrets"))
        {
            let fault = Fault::new("HELM_DRIVER is set, and Landfall keeps Helm's records only in Secrets");
            return Err(fault.with_hint("use Helm for this release, or unset it"));
        }
        let folder = tempfile::Builder::new().prefix("landfall-").tempdir().map_err(|error| unwritable(&error))?;
        std::thread::scope(|scope| {
            let version = scope.spawn(check_version);
            let fetched = Self::in_folder(folder, chart);
            version.join().unwrap_or(Ok(())).and(fetched)
        })
    }

    fn in_folder(folder: TempDir, chart: &Chart) -> Result<Self, Fault> {
        let is_local = chart.repository.is_none() && Path::new(&chart.reference).exists();
        let path =
            if is_local { Path::new(".").join(&chart.reference) } else { pull(chart, &folder.path().join("chart"))? };
        let mut values = Vec::new();
        for (index, (flag, value)) in chart.values.iter().enumerate() {
            // A pipe can be read only once.
            let is_pipe = value == "-" || std::fs::metadata(value).is_ok_and(|it| !it.is_file() && !it.is_dir());
            let mut value = OsString::from(value);
            if *flag == "--values" && is_pipe {
                let bytes = if value == "-" {
                    read_bounded(io::stdin())
                } else {
                    std::fs::File::open(&value).and_then(read_bounded)
                };
                let bytes = bytes.map_err(|error| unreadable(&value.to_string_lossy(), &error))?;
                value = write(folder.path(), &format!("values-{index}.yaml"), &bytes)?.into();
            }
            values.extend([flag.into(), value]);
        }
        let crd_files = String::from_utf8_lossy(&run(helm(&["show", "crds"]).arg(&path))?).into_owned();
        Ok(Self { folder, chart: path, values, crd_files })
    }

    /// A flag that names a file with this content.
    pub(super) fn file_flag(&self, flag: &str, name: &str, content: &str) -> Result<String, Fault> {
        Ok(format!("{flag}={}", write(self.folder.path(), name, content.as_bytes())?.display()))
    }

    pub(super) fn render(&self, verb: &[&str], release: &str, flags: Vec<String>) -> Result<Vec<u8>, Fault> {
        let mut command = helm(verb);
        // Each proxy has another address, under which Helm would cache discovery for good.
        command.env("KUBECACHEDIR", self.folder.path()).args(flags).args(&self.values);
        run(command.arg("--").arg(release).arg(&self.chart))
    }
}

fn helm(words: &[&str]) -> Command {
    let mut command = Command::new("helm");
    let chooses_the_cluster = |name: &OsString| name.to_string_lossy().starts_with("HELM_KUBE");
    for name in std::env::vars_os().map(|(name, _)| name).filter(chooses_the_cluster) {
        command.env_remove(name);
    }
    // With debugging on, an error comes with all that was rendered, Secrets included.
    command.env_remove("HELM_DEBUG").stdin(Stdio::null()).args(words);
    command
}

fn run(command: &mut Command) -> Result<Vec<u8>, Fault> {
    let output = command.output().map_err(|error| match error.kind() {
        ErrorKind::NotFound => Fault::new("a chart needs helm on PATH").with_hint(INSTALL),
        _ => Fault::new(format!("helm cannot be run: {error}")),
    })?;
    let message = String::from_utf8_lossy(&output.stderr);
    // Warnings come first.
    let message = message.split_once("Error: ").map_or(&*message, |(_, error)| error);
    let message = message.trim().trim_end_matches("Use --debug flag to render out invalid YAML").trim();
    if output.status.success() { Ok(output.stdout) } else { Err(Fault::new(format!("helm: {message}"))) }
}

fn check_version() -> Result<(), Fault> {
    let output = run(&mut helm(&["version", "--short"]))?;
    let text = String::from_utf8_lossy(&output);
    let mut numbers = text.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse::<u32>().ok());
    match numbers.next().zip(numbers.next()) {
        Some(version) if version < OLDEST => {
            Err(Fault::new(format!("helm is too old: {}", text.trim())).with_hint(INSTALL))
        }
        _ => Ok(()),
    }
}

/// A registry on loopback may speak plain HTTP, as for Docker.
fn pull(chart: &Chart, folder: &Path) -> Result<PathBuf, Fault> {
    std::fs::create_dir(folder).map_err(|error| unwritable(&error))?;
    let attempt = |extra: &[&str]| {
        let mut command = helm(&["pull"]);
        command.args(extra).args(chart.version.iter().map(|version| format!("--version={version}")));
        command.args(chart.repository.iter().map(|url| format!("--repo={url}")));
        run(command.arg("--destination").arg(folder).arg("--").arg(&chart.reference))
    };
    let host = chart.reference.strip_prefix("oci://").and_then(|rest| rest.split('/').next());
    attempt(&[]).or_else(|fault| match host.is_some_and(is_loopback) {
        true => attempt(&["--plain-http"]),
        false if chart.repository.is_some() || chart.reference.contains("://") => Err(fault),
        false => Err(fault.with_hint("there is no such file or folder, so it was taken for REPOSITORY/NAME")),
    })?;
    let archive = std::fs::read_dir(folder).ok().and_then(|mut files| files.next()?.ok());
    archive.map(|file| file.path()).ok_or_else(|| Fault::new("helm pull has fetched no chart"))
}

/// Only the user can read the file.
fn write(folder: &Path, name: &str, bytes: &[u8]) -> Result<PathBuf, Fault> {
    let path = folder.join(name);
    let written = tempfile::NamedTempFile::new_in(folder).and_then(|mut file| {
        io::Write::write_all(&mut file, bytes)?;
        Ok(file.persist(&path)?)
    });
    written.map(|_| path).map_err(|error| unwritable(&error))
}

fn unwritable(error: &io::Error) -> Fault {
    Fault::new(format!("a temporary file cannot be written: {error}")).with_hint("set TMPDIR to a writable folder")
}
