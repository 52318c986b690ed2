//! Reading input from files, folders, streams and kustomize.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use landfall_core::check::shape_faults;
use landfall_core::fault::{Fault, Faults};
use landfall_core::input::{Manifest, Reader, Values, decode};
use landfall_core::wording::shell_word;
use landfall_runtime::files::{is_manifest_file, is_template, read_beside_template, read_bounded, unreadable};

/// The input of one operation: YAML or JSON, read as kubectl reads it.
///
/// Adding input does blocking I/O and never fails: faults are collected, so that the operation reports them together.
#[derive(Default)]
#[must_use]
pub struct Manifests {
    reader: Reader,
    values: Values,
    has_templates: bool,
}

impl Manifests {
    /// An input whose templates see these values. A file is a Jinja template if its name ends in `.j2`.
    pub fn with_values(values: Values) -> Self {
        Self { values, ..Self::default() }
    }

    /// Adds a fault that the caller has found, which keeps the operation from starting.
    pub fn fault(mut self, fault: Fault) -> Self {
        self.reader.report(fault);
        self
    }

    /// Whether any of the input is a template.
    pub fn has_templates(&self) -> bool {
        self.has_templates
    }

    /// Adds a file, or the `.yaml`, `.yml` and `.json` files directly in a folder, with or without `.j2` after that.
    pub fn path(mut self, path: impl AsRef<Path>) -> Self {
        self.add_path(path.as_ref(), false, Origin::Named);
        self
    }

    /// As [`Self::path`], but recursive.
    pub fn tree(mut self, path: impl AsRef<Path>) -> Self {
        self.add_path(path.as_ref(), true, Origin::Named);
        self
    }

    /// Adds the contents of `source`, such as standard input. `name` identifies it in faults.
    pub fn read(mut self, name: &str, source: impl Read) -> Self {
        self.add_stream(name, Ok(source), None, Origin::Named);
        self
    }

    /// Adds the output of `kustomize build` for a folder, or of `kubectl kustomize` if only kubectl is on `PATH`.
    pub fn kustomization(mut self, folder: impl AsRef<Path>) -> Self {
        let name = folder.as_ref().display().to_string();
        match kustomize(folder.as_ref()) {
            Ok(output) => self.reader.read(&format!("{name} (kustomized)"), &output),
            Err(fault) => self.reader.report(fault.in_file(name)),
        }
        self
    }

    /// Checks what can be checked without a cluster.
    pub fn check(self) -> Result<(), Faults> {
        Faults::check(self.finish().1)
    }

    /// The valid manifests, and the faults of the others.
    pub(crate) fn finish(self) -> (Vec<Manifest>, Vec<Fault>) {
        let (mut manifests, mut faults) = self.unchecked();
        manifests.retain(|manifest| {
            let known = faults.len();
            faults.extend(shape_faults(manifest));
            faults.len() == known
        });
        (manifests, faults)
    }

    pub(crate) fn unchecked(self) -> (Vec<Manifest>, Vec<Fault>) {
        self.reader.finish()
    }

    fn add_path(&mut self, path: &Path, is_recursive: bool, origin: Origin) {
        let name = path.display().to_string();
        if name.starts_with("http://") || name.starts_with("https://") {
            let fault = Fault::new("Landfall does not fetch URLs")
                .with_hint("pipe it in: curl -fsSL URL | landfall apply -f -");
            self.reader.report(fault.in_file(name));
        } else if path.is_dir() {
            match self.add_folder(path, is_recursive) {
                Ok(0) => {
                    let fault = Fault::new("the folder is empty: it has no .yaml, .yml or .json files").in_file(name);
                    self.reader.report(if is_recursive {
                        fault
                    } else {
                        fault.with_hint("-R reads the folders below it too")
                    });
                }
                Ok(_) => {}
                Err(error) => self.reader.report(unreadable(&name, &error)),
            }
        } else if path.ends_with("Chart.yaml") || path.extension().is_some_and(|end| end == "tgz") {
            let hint = "pass the chart's folder or archive with --release NAME --chart CHART";
            self.reader.report(Fault::new("this is a Helm chart").with_hint(hint).in_file(name));
        } else if path.file_stem().is_some_and(|stem| stem == "kustomization") && is_for_kustomize(path) {
            self.reader.report(Fault::new("this is for kustomize").with_hint("pass its folder with -k").in_file(name));
        } else {
            self.add_stream(&name, File::open(path), path.parent(), origin);
        }
    }

    /// Returns how many files it found. As with kubectl, links to folders are not followed.
    fn add_folder(&mut self, folder: &Path, is_recursive: bool) -> io::Result<usize> {
        if folder.join("Chart.yaml").is_file() {
            let name = folder.display().to_string();
            let hint = format!("pass it with --release NAME --chart {}", shell_word(&name));
            self.reader.report(Fault::new("this is a Helm chart").with_hint(hint).in_file(name));
            return Ok(1);
        }
        let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
        entries.sort_by_key(fs::DirEntry::file_name);
        let mut found = 0;
        for entry in entries {
            let path = entry.path();
            if entry.file_type()?.is_dir() {
                found += if is_recursive { self.add_folder(&path, true)? } else { 0 };
            } else if is_manifest_file(&path) && !path.is_dir() {
                self.add_path(&path, false, Origin::InAFolder);
                found += 1;
            }
        }
        Ok(found)
    }

    fn add_stream(&mut self, name: &str, source: io::Result<impl Read>, folder: Option<&Path>, origin: Origin) {
        if !self.reader.is_past_a_limit() {
            match source.and_then(read_bounded) {
                // A failed command leaves empty output. Accepting it among other files would prune its objects.
                Ok(bytes) if bytes.is_empty() && origin == Origin::Named => {
                    let fault = Fault::new("the input is empty").in_file(name);
                    self.reader.report(fault.with_hint("check the command that writes it, or leave it out"));
                }
                Ok(bytes) if is_template(Path::new(name)) => {
                    self.has_templates = true;
                    let folder = folder.map(|folder| Path::new(".").join(folder));
                    self.reader.read_template(
                        name,
                        &bytes,
                        &self.values,
                        Arc::new(move |name| read_beside_template(folder.as_deref(), name)),
                    );
                }
                Ok(bytes) => self.reader.read(name, &bytes),
                Err(error) => self.reader.report(unreadable(name, &error)),
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Named,
    InAFolder,
}

impl fmt::Debug for Manifests {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Manifests").finish_non_exhaustive()
    }
}

/// Flux has a kind of the same name, whose objects do belong in the cluster.
fn is_for_kustomize(path: &Path) -> bool {
    let Ok(bytes) = File::open(path).and_then(read_bounded) else { return false };
    decode(&bytes).is_ok_and(|text| text.contains("kustomize.config.k8s.io") || !text.contains("apiVersion"))
}

fn kustomize(folder: &Path) -> Result<Vec<u8>, Fault> {
    if !folder.is_dir() {
        return Err(
            Fault::new("there is no such folder").with_hint("-k takes the folder that holds kustomization.yaml")
        );
    }
    // A relative name that starts with a dash would be taken for a flag.
    let folder = Path::new(".").join(folder);
    for (program, verb) in [("kustomize", "build"), ("kubectl", "kustomize")] {
        match Command::new(program).arg(verb).arg(&folder).stdin(Stdio::null()).output() {
            Ok(output) if output.status.success() => return Ok(output.stdout),
            Ok(output) => {
                return Err(Fault::new(format!(
                    "{program} {verb} failed: {}",
                    String::from_utf8_lossy(&output.stderr).trim()
                )));
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(Fault::new(format!("{program} cannot be run: {error}"))),
        }
    }
    Err(Fault::new("-k needs kustomize or kubectl on PATH")
        .with_hint("install either, or pipe the built manifests to -f -"))
}
