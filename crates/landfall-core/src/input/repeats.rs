//! Keys that stand twice in one map. kubectl keeps the last, so a lost `---` or `- ` would lose an object or an item.

use serde_json::Value;

use crate::fault::Fault;

/// Charts write their common labels and then the user's, which are meant to win.
const OVERRIDABLE: [&str; 4] = ["labels", "annotations", "matchLabels", "selector"];

/// Whether `later` may take the place of `earlier` as `key` of the map called `parent`, which is empty for an object.
pub(super) fn is_harmless(parent: &str, key: &str, earlier: &Value, later: &Value) -> bool {
    match (parent, key) {
        // The same name with a namespace is another object.
        ("", "metadata") => earlier == later || earlier.is_null(),
        _ => is_within(earlier, later) || OVERRIDABLE.contains(&parent) && !earlier.is_object(),
    }
}

fn is_within(earlier: &Value, later: &Value) -> bool {
    match (earlier, later) {
        (Value::Null, _) => true,
        (Value::Array(items), Value::Array(_)) if items.is_empty() => true,
        (Value::Object(earlier), Value::Object(later)) => {
            earlier.iter().all(|(key, earlier)| later.get(key).is_some_and(|later| is_within(earlier, later)))
        }
        _ => earlier == later,
    }
}

pub(super) fn fault(key: &str, line: u32) -> Fault {
    Fault { field: Some(key.to_owned()), ..Fault::new("is given twice").on_line(line) }
}

pub(super) fn yaml_hint(key: &str, earlier_line: u32) -> String {
    let way_out = match key {
        "apiVersion" | "kind" | "metadata" => {
            "start each object with --- on a line of its own, or in a List with \"- \""
        }
        _ => "remove one or join the two; if a list's next item starts here, put \"- \" before it",
    };
    format!("the value on line {earlier_line} would be lost: {way_out}")
}

/// Puts a key, or an index like `[0]`, before the path of the fault's field.
pub(super) fn below(step: &str, fault: Fault) -> Fault {
    let joined = |path: String| format!("{step}{}{path}", if path.starts_with('[') { "" } else { "." });
    Fault { field: fault.field.map(joined), ..fault }
}
