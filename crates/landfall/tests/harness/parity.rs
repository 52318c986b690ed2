//! What Landfall reads from a file, beside what kubectl reads.

use serde_json::Value;

use super::namespace::kubectl;
use super::process::landfall;

/// The objects that a program prints as a stream of JSON, unless it refuses the input.
fn objects(mut command: std::process::Command) -> Option<Vec<Value>> {
    let output = command.output().unwrap();
    let objects: Vec<Value> =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect();
    (output.status.success() && !objects.is_empty()).then_some(objects)
}

pub fn rendered(file: &str) -> Option<Vec<Value>> {
    objects(landfall(&["render", "-o", "json", "-f", file]))
}

/// A patch that changes nothing makes kubectl print what it has read, without asking a cluster about the kinds.
pub fn read_by_kubectl(files: &[&str]) -> Option<Vec<Value>> {
    let mut command = kubectl(&["patch", "--local", "--type=json", "-p", "[]", "-o", "json"]);
    command.args(files.iter().flat_map(|file| ["-f", file]));
    objects(command).filter(|objects| objects.iter().all(|object| object["metadata"]["name"].is_string()))
}
