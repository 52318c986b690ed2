//! Reading the files that users name.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use landfall_core::fault::{Fault, Faults};
use landfall_core::input::MAX_BYTES;
use landfall_core::rules::Rulebook;

/// Reads up to an operation's input size limit.
pub fn read_file(path: &Path) -> Result<Vec<u8>, Fault> {
    File::open(path).and_then(read_bounded).map_err(|error| unreadable(&path.display().to_string(), &error))
}

pub fn is_manifest_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    [".yaml", ".yml", ".json"].iter().any(|end| name.strip_suffix(".j2").unwrap_or(&name).ends_with(end))
}

pub fn is_template(path: &Path) -> bool {
    path.extension().is_some_and(|end| end.eq_ignore_ascii_case("j2"))
}

/// Reads a file that a template names. Neither its path nor a symlink may lead out of the template's folder.
pub fn read_beside_template(folder: Option<&Path>, name: &str) -> Result<Option<Vec<u8>>, String> {
    let outside = || "it is outside the template's folder".to_owned();
    let stays = Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let folder = folder.filter(|_| stays).ok_or_else(outside)?.canonicalize().map_err(|error| error.to_string())?;
    match folder.join(name).canonicalize() {
        Ok(path) if !path.starts_with(&folder) => Err(outside()),
        Ok(path) if path.is_file() => read_file(&path).map(Some).map_err(|fault| fault.message),
        _ => Ok(None),
    }
}

/// Reads at most one byte past the limit, so that the caller can detect oversized input.
pub fn read_bounded(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn unreadable(name: &str, error: &io::Error) -> Fault {
    match error.kind() {
        io::ErrorKind::NotFound => Fault::new("there is no such file or folder").with_hint("check the path"),
        _ => Fault::new(format!("it cannot be read: {error}")),
    }
    .in_file(name)
}

/// Adds the rules of a file, or of the YAML and JSON files directly in a folder.
pub fn read_rules(rules: &mut Rulebook, path: &Path) -> Result<(), Faults> {
    let name = path.display().to_string();
    if !path.is_dir() {
        return rules.add(&name, &read_file(path)?);
    }
    let entries = std::fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = entries.map_err(|error| unreadable(&name, &error))?;
    files.retain(|file| file.is_file() && is_manifest_file(file) && !is_template(file));
    files.sort();
    if files.is_empty() {
        return Err(Fault::new("the folder is empty: it has no .yaml, .yml or .json files").in_file(name).into());
    }
    files.iter().try_for_each(|file| read_rules(rules, file))
}
