//! Duplicate keys in a map. kubectl keeps the last, so a missing `---` or `- ` would drop an object or a list item.

use serde_json::Value;

use crate::fault::Fault;

/// Helm charts write their common labels first, and the user's overrides after them.
const OVERRIDABLE: [&str; 4] = ["labels", "annotations", "matchLabels", "selector"];

/// Whether `later` may override `earlier`. `parent` is the key of the enclosing map, or empty at the top level.
pub(super) fn is_harmless(parent: &str, key: &str, earlier: &Value, later: &Value) -> bool {
    match (parent, key) {
        // The same name with a namespace is another object.
        ("", "metadata") => earlier == later || earlier.is_null(),
        _ => is_subset(earlier, later) || OVERRIDABLE.contains(&parent) && !earlier.is_object(),
    }
}

fn is_subset(earlier: &Value, later: &Value) -> bool {
    match (earlier, later) {
        (Value::Null, _) => true,
        (Value::Array(items), Value::Array(_)) if items.is_empty() => true,
        (Value::Object(earlier), Value::Object(later)) => {
            earlier.iter().all(|(key, earlier)| later.get(key).is_some_and(|later| is_subset(earlier, later)))
        }
        _ => earlier == later,
    }
}

pub(super) fn fault(key: &str, line: u32) -> Fault {
    Fault { field: Some(key.to_owned()), ..Fault::new("is given twice").on_line(line) }
}

pub(super) fn yaml_hint(key: &str, earlier_line: u32) -> String {
    let fix = match key {
        "apiVersion" | "kind" | "metadata" => {
            "start each object with --- on a line of its own, or in a List with \"- \""
        }
        _ => "remove one or join the two; if a list's next item starts here, put \"- \" before it",
    };
    format!("the value on line {earlier_line} would be lost: {fix}")
}

/// Prepends a key, or an index like `[0]`, to the fault's field path.
pub(super) fn prefix_path(step: &str, fault: Fault) -> Fault {
    let joined = |path: String| format!("{step}{}{path}", if path.starts_with('[') { "" } else { "." });
    Fault { field: fault.field.map(joined), ..fault }
}
