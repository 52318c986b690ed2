//! Keeps a report from overwriting an input.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

/// Whether the file is a manifest, which `-f FOLDER` would read, or another argument names it too.
pub(super) fn may_be_input(path: &Path) -> bool {
    let Some(file) = path.canonicalize().ok().filter(|file| file.is_file()) else { return false };
    let words = std::env::args_os().take_while(|word| word != "--");
    let names_it = |word: &OsString| {
        let word = word.to_string_lossy();
        let values = [Some(&*word), word.rsplit('=').next(), word.strip_prefix("-f")];
        values.into_iter().flatten().any(|value| Path::new(value).canonicalize().is_ok_and(|other| other == file))
    };
    let is_manifest = match path.extension().map(OsStr::to_ascii_lowercase).as_deref().and_then(OsStr::to_str) {
        Some("yaml" | "yml" | "j2") => true,
        Some("json") => !may_be_report(path),
        _ => false,
    };
    is_manifest || words.filter(names_it).count() > 1
}

/// Whether the file is empty, or its first line is a JSON object that is no manifest.
fn may_be_report(path: &Path) -> bool {
    let first = File::open(path).ok().and_then(|file| BufReader::new(file).lines().next());
    let parse = |line: String| serde_json::from_str::<serde_json::Map<_, _>>(&line).ok();
    first.is_none_or(|line| line.ok().and_then(parse).is_some_and(|object| !object.contains_key("apiVersion")))
}
