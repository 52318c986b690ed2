//! The objects of a chart's `crds/` folders. They belong to no revision, and are never pruned or rolled back.

use crate::field::Field;
use crate::object::Object;

/// Names the release that installed it, as `NAMESPACE/NAME`.
const INSTALLED_BY: &str = "landfall.dev/installed-by";

/// Whether Helm's `# Source:` path is in the `crds/` of a chart or a subchart.
pub fn is_in_crds(path: &str) -> bool {
    let mut folders = path.split('/').skip(1);
    while let Some(folder) = folders.next() {
        if folder != "charts" || folders.next().is_none() {
            return folder == "crds";
        }
    }
    false
}

pub fn mark(crd: &mut Object, release: &str) {
    crd.set(&["metadata", "annotations", INSTALLED_BY], release);
}

pub fn installer(crd: &Object) -> Option<&str> {
    crd.annotation(INSTALLED_BY)
}

/// A version or a field that `live` has and `new` lacks. Objects would lose what they store in it.
pub fn loss(live: &Object, new: &Object) -> Option<String> {
    live.at("spec.versions").items().find_map(|version| {
        let name = version.key("name").text();
        let is_kept = |kept: &Field<'_>| kept.key("served").is_true() || !version.key("served").is_true();
        let Some(kept) = new.at("spec.versions").find("name", name).filter(is_kept) else {
            return Some(format!("the version {name}"));
        };
        let path = lost_field(version.at("schema.openAPIV3Schema"), kept.at("schema.openAPIV3Schema"))?;
        Some(format!("the field {name}{path}"))
    })
}

fn lost_field(old: Field<'_>, new: Field<'_>) -> Option<String> {
    let keeps_unknown = |schema: Field<'_>| schema.key("x-kubernetes-preserve-unknown-fields").is_true();
    let [old_type, new_type] = [old, new].map(|schema| schema.key("type").nonempty());
    if old_type.zip(new_type).is_some_and(|(old, new)| old != new && (old, new) != ("integer", "number")) {
        return Some(String::new());
    } else if keeps_unknown(old) && !keeps_unknown(new) {
        return Some(".*".to_owned());
    }
    let properties = old.key("properties").entries().map(|(key, schema)| {
        (key, schema, new.key("properties").key(key).present().unwrap_or(new.key("additionalProperties")))
    });
    let others = ["items", "additionalProperties"].map(|key| ("*", old.key(key), new.key(key)));
    properties.chain(others).filter(|(_, old, _)| old.exists()).find_map(|(key, old_inner, new_inner)| {
        let rest = match new_inner.exists() {
            true => lost_field(old_inner, new_inner)?,
            false => (!keeps_unknown(new)).then(String::new)?,
        };
        Some(format!(".{key}{rest}"))
    })
}
