//! Checks that need no cluster.

use crate::fault::Fault;
use crate::field::Field;
use crate::input::Manifest;
use crate::plan::rerun_fault;
use crate::rules::{ANNOTATION, CrdRule};
use crate::secrets;
use crate::smoke_test::SmokeTest;
use crate::track::annotation_faults;

/// Faults in the fields that Landfall itself reads or rewrites.
pub fn shape_faults(manifest: &Manifest) -> Vec<Fault> {
    let mut faults = annotation_faults(manifest);
    faults.extend(SmokeTest::of(manifest).err());
    faults.extend(rerun_fault(manifest));
    for path in ["metadata.labels", "metadata.annotations"] {
        faults.extend(text_map_faults(manifest, path));
    }
    let rule = manifest.object.is_crd().then(|| CrdRule::of(&manifest.object)).flatten();
    let path = format!("metadata.annotations[{ANNOTATION}]");
    faults.extend(
        rule.as_ref()
            .and_then(CrdRule::fault)
            .map(|fault| Fault { hint: fault.hint.clone(), ..manifest.fault(&path, fault.to_string()) }),
    );
    // Checked here, so that no error from the API server echoes a Secret's value.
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

/// A fault if the object's namespace differs from the one given with `-n`.
pub fn namespace_fault(manifest: &Manifest, requested: Option<&str>) -> Option<Fault> {
    let (own, requested) = manifest.object.namespace().zip(requested).filter(|(own, requested)| own != requested)?;
    let fault = manifest.fault("metadata.namespace", format!("the namespace {own:?} contradicts -n {requested}"));
    Some(fault.with_hint("leave out -n, or the namespace in the file"))
}
