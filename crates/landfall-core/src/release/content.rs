//! What a revision has shipped: its images, its manifests and values, and how it differs from another.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;
use serde_json::Value;

use super::Record;
use crate::object::{Identity, Object};
use crate::plan::{Change, Plan, Step, unmark, with_difference};
use crate::rendered::{Rendered, rendered};
use crate::secrets::{self, MASK, SecretValues};

/// A value under a key with one of these is masked, even if no Secret holds it.
const SECRET_WORDS: [&str; 7] = ["pass", "secret", "token", "credential", "key", "pw", "salt"];

/// A revision's objects, and a chart's values.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RevisionContent {
    /// Its objects and hooks.
    pub manifests: Vec<Rendered>,
    /// The values that the user gave to its chart, as YAML.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<String>,
}

pub fn images_of(objects: &[Object]) -> BTreeSet<String> {
    let containers = objects.iter().flat_map(|it| ["initContainers", "containers"].map(|list| it.pod_spec().key(list)));
    containers.flat_map(|list| list.items()).filter_map(|it| it.key("image").nonempty()).map(str::to_owned).collect()
}

pub fn content_of(record: Record, shows_secrets: bool) -> RevisionContent {
    let mut objects = [record.manifests, record.hooks].concat();
    let mut values = record.helm.and_then(|helm| serde_json::from_str::<Value>(&helm.values()).ok());
    objects.iter_mut().for_each(unmark);
    if !shows_secrets {
        let mut secret_values = SecretValues::default();
        secret_values.learn(&objects);
        let data = objects.iter().filter(|it| secrets::is_secret(it)).flat_map(|it| it.at("data").entries());
        let decoded = data.filter_map(|(_, value)| secrets::decode(value.text()));
        let secret: Vec<String> = decoded.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect();
        for object in &mut objects {
            secrets::mask(object);
            mask_known_values(object.json_mut(), &secret_values);
        }
        // A Secret may hold only a value's hash. So text is shown only if the masked manifests show it too.
        let shown: String = objects.iter().map(|object| object.json().to_string()).collect();
        let is_harmless = |text: &str, is_number: bool| {
            !secret.iter().any(|secret| secret == text || text.len() >= 4 && secret.contains(text))
                && (shown.contains(text) || is_number && text.len() < 4)
        };
        values.iter_mut().for_each(|values| mask(values, &is_harmless));
    }
    let values = values.map(|values| crate::input::to_yaml(&values));
    RevisionContent { manifests: objects.into_iter().map(rendered).collect(), values }
}

fn mask_known_values(value: &mut Value, secret_values: &SecretValues) {
    match value {
        Value::String(text) => secret_values.mask(text),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_known_values(item, secret_values)),
        Value::Object(entries) => entries.values_mut().for_each(|item| mask_known_values(item, secret_values)),
        _ => {}
    }
}

fn mask(value: &mut Value, is_harmless: &dyn Fn(&str, bool) -> bool) {
    match value {
        Value::String(text) if !is_harmless(text, false) => *value = MASK.into(),
        Value::Number(number) if !is_harmless(&number.to_string(), true) => *value = MASK.into(),
        Value::Array(items) => items.iter_mut().for_each(|item| mask(item, is_harmless)),
        Value::Object(entries) => {
            for (key, value) in entries {
                let is_secret = SECRET_WORDS.iter().any(|word| key.to_lowercase().contains(word));
                mask(value, if is_secret { &|_, _| false } else { is_harmless });
            }
        }
        _ => {}
    }
}

/// The changes that lead from one revision's objects to another's.
pub fn difference<'a>(old: &[Object], new: impl IntoIterator<Item = &'a Object>) -> Plan {
    let mut left: HashMap<Identity, &Object> = old.iter().map(|object| (Identity::from(object), object)).collect();
    let mut plan = Plan::default();
    for object in new {
        let before = left.remove(&Identity::from(object));
        let step = if before.is_some() { Step::Change } else { Step::Create };
        match with_difference(Change::new(object.reference(), step, None), before, object) {
            change if before.is_some() && change.paths.is_empty() => plan.unchanged += 1,
            change => plan.changes.push(change),
        }
    }
    let gone = old.iter().filter(|object| left.contains_key(&Identity::from(*object)));
    plan.changes.extend(gone.map(|object| Change::new(object.reference(), Step::Prune, None)));
    plan
}
