//! Other people's manifests are read as kubectl reads them.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::harness::corpus;
use crate::harness::namespace::kubectl;
use crate::harness::process::{self, landfall};

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

/// The objects that a program prints as a stream of JSON, unless it refuses the input.
fn objects(mut command: std::process::Command) -> Option<Vec<Value>> {
    let output = command.output().unwrap();
    let objects: Vec<Value> =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect();
    (output.status.success() && !objects.is_empty()).then_some(objects)
}

/// A patch that changes nothing makes kubectl print what it has read, without asking a cluster about the kinds.
fn compare(file: &str) -> bool {
    let theirs = objects(kubectl(&["patch", "--local", "--type=json", "-p", "[]", "-o", "json", "-f", file]));
    let theirs = theirs.filter(|objects| objects.iter().all(|object| object["metadata"]["name"].is_string()));
    assert_eq!(objects(landfall(&["render", "-o", "json", "-f", file])), theirs, "{file}");
    theirs.is_some()
}

#[test]
fn every_file_of_the_corpus_is_read_as_kubectl_reads_it() {
    let Some(corpus) = corpus() else { return };
    let files = [files(&corpus.join("apps")), files(&corpus.join("manifests"))].concat();
    let read = files.iter().filter(|file| compare(file.to_str().unwrap())).count();
    println!("{read} of {} files are read, and the others refused", files.len());
    assert!(read > files.len() / 2);
}

#[test]
fn odd_yaml_is_read_as_kubectl_reads_it_and_rendered_so_that_it_still_is() {
    let scalars = "0440, 0o17, 0X1f, -0b11, 089, 1e3, 1E-2, 1_0, 1__0.5, -0, +5, +.5, ._5, 3., 1e999, 1:30, 2001-01-01, 0x, y, Yes, yEs, \
                   nULL, ~, -, --, =, 1.10, 9223372036854775807, !!str 5, !!float 5, !!binary aGk=, \"\\x41\\N\\u00e9\", 'it''s'";
    let text = format!(
        "apiVersion: v1\nkind: Odd\nmetadata: {{name: a}}\nscalars: [{}]\nbase: &b {{a: 1, b: 1}}\nmerged: {{a: 2, <<: *b, b: 2}}\n\
         keys: {{true: 1, 10: 2, 1.5: 3, a: 1, a: 1}}\nlabels: {{a: 1, a: 2}}\nfolded: >\n  a\n  b\n\n   c\nkept: |+\n  a\n\nlast: |\n  no line feed",
        scalars.replace(" -,", " '-',")
    );
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    std::fs::write(path, &text).unwrap();
    assert!(compare(path));
    let expected = objects(landfall(&["render", "-o", "json", "-f", path]));
    std::fs::write(path, process::run(landfall(&["render", "-f", "-"]), text).exits(0).stdout).unwrap();
    assert!(compare(path));
    assert_eq!(objects(landfall(&["render", "-o", "json", "-f", path])), expected);
}
