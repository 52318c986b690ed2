//! Faults that can be seen without a cluster.

use crate::fault::Fault;
use crate::field::Field;
use crate::input::Manifest;
use crate::rules::{ANNOTATION, Annotated};
use crate::secrets;
use crate::track::annotation_faults;

/// Faults in the fields that Landfall itself reads or rewrites.
pub fn shape_faults(manifest: &Manifest) -> Vec<Fault> {
    let mut faults = annotation_faults(manifest);
    for path in ["metadata.labels", "metadata.annotations"] {
        faults.extend(text_map_faults(manifest, path));
    }
    let rule = manifest.object.is_crd().then(|| Annotated::of(&manifest.object)).flatten();
    let path = format!("metadata.annotations[{ANNOTATION}]");
    faults.extend(
        rule.as_ref()
            .and_then(Annotated::fault)
            .map(|fault| Fault { hint: fault.hint.clone(), ..manifest.fault(&path, fault.to_string()) }),
    );
    // These are checked here so that the API has no reason to echo a value.
    if secrets::is_secret(&manifest.object) {
        faults.extend(["data", "stringData"].into_iter().flat_map(|path| text_map_faults(manifest, path)));
        let entries = manifest.object.at("data").entries();
        let undecodable = entries.filter(|(_, value)| secrets::decode(value.text()).is_none());
        faults.extend(undecodable.map(|(key, _)| {
            manifest
                .fault(&format!("data[{key}]"), "is not base64")
                .with_hint("encode the value, or move it to stringData")
        }));
    }
    faults
}

fn text_map_faults(manifest: &Manifest, path: &str) -> Vec<Fault> {
    let map = manifest.object.at(path);
    if map.exists() && !map.0.is_object() {
        return vec![manifest.fault(path, "must be a map of keys to text")];
    }
    let is_wrong = |(_, value): &(&str, Field<'_>)| value.exists() && !value.0.is_string();
    let fault =
        |(key, _)| manifest.fault(&format!("{path}[{key}]"), "must be text").with_hint("put the value in quotes");
    map.entries().filter(is_wrong).map(fault).collect()
}

/// The fault of an object whose own namespace is not the one that was asked for.
pub fn namespace_fault(manifest: &Manifest, asked_for: Option<&str>) -> Option<Fault> {
    let (own, asked_for) = manifest.object.namespace().zip(asked_for).filter(|(own, asked_for)| own != asked_for)?;
    let fault = manifest.fault("metadata.namespace", format!("the namespace {own:?} contradicts -n {asked_for}"));
    Some(fault.with_hint("leave out -n, or the namespace in the file"))
}
