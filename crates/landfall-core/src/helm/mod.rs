//! What Landfall shares with Helm: hooks, the release record, and the CRDs of `crds/`.

pub mod crds;
mod hook;
mod record;
#[cfg(test)]
mod tests;

pub use self::hook::{DeletePolicy, HookEvent, Occasion, hooks_for, is_hook, unknown_event};
pub use self::record::{HelmHead, HelmRelease, selector};
use crate::fault::Fault;
use crate::input::{Manifest, Reader};
use crate::object::Object;

/// Helm puts this comment before what each template has rendered.
const SOURCE: &str = "# Source: ";

/// Reads the objects of those templates in Helm's output that `is_wanted`.
pub fn read_output(text: &str, suffix: &str, is_wanted: impl Fn(&str) -> bool) -> (Vec<Manifest>, Vec<Fault>) {
    let mut reader = Reader::default();
    for (index, part) in format!("\n{text}").split(&format!("\n---\n{SOURCE}")).enumerate() {
        let (template, text) =
            if index == 0 { ("the chart", part) } else { part.split_once('\n').unwrap_or((part, "")) };
        reader.read_rendered(template, if is_wanted(template) { text } else { "" }, suffix);
    }
    reader.finish()
}

/// Helm 3 creates a key without a value as an empty one, where a server-side apply would leave it out.
pub fn fill_null_data(object: &mut Object, live: Option<&Object>) {
    if matches!(object.group_kind(), ("", "ConfigMap" | "Secret")) {
        let entries = object.map_mut("/data").into_iter().flatten();
        let is_empty = |key: &str| live.is_none_or(|live| *live.at("data").key(key).0 == "");
        entries.filter(|(key, value)| value.is_null() && is_empty(key)).for_each(|(_, value)| *value = "".into());
    }
}
