//! What a revision has shipped: its images, its manifests and values, and how it differs from another.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;
use serde_json::Value;

use super::Record;
use crate::object::{Identity, Object};
use crate::plan::{Change, Plan, Step, unmark, with_difference};
use crate::rendered::{Rendered, rendered};
use crate::secrets::{self, MASK, Redactor};

/// A value under a key with one of these is masked, even if no Secret holds it.
const SECRET_WORDS: [&str; 6] = ["pass", "secret", "token", "credential", "apikey", "privatekey"];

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
        let mut redactor = Redactor::default();
        redactor.learn(&objects);
        values.iter_mut().for_each(|values| mask(values, &redactor, Some(false)));
        for object in &mut objects {
            secrets::mask(object);
            mask(&mut object.0, &redactor, None);
        }
    }
    let values = values.map(|values| crate::input::to_yaml(&values));
    RevisionContent { manifests: objects.into_iter().map(rendered).collect(), values }
}

/// `is_secret` is `None` where a key's name says nothing, as in `secretName`.
fn mask(value: &mut Value, redactor: &Redactor, is_secret: Option<bool>) {
    match value {
        Value::String(_) | Value::Number(_) if is_secret == Some(true) => *value = MASK.into(),
        Value::String(text) if is_secret.is_some() => redactor.redact_output(text),
        Value::String(text) => redactor.redact(text),
        Value::Array(items) => items.iter_mut().for_each(|item| mask(item, redactor, is_secret)),
        Value::Object(entries) => {
            for (key, value) in entries {
                let key = key.to_lowercase().replace(['_', '-'], "");
                mask(value, redactor, is_secret.map(|is| is || SECRET_WORDS.iter().any(|word| key.contains(word))));
            }
        }
        _ => {}
    }
}

/// The changes that lead from one revision's objects to another's.
pub fn difference(from: &Record, to: &Record) -> Plan {
    let [old, new] = [from, to].map(|record| record.manifests.iter().chain(&record.hooks));
    let mut left: HashMap<Identity, &Object> = old.clone().map(|object| (Identity::from(object), object)).collect();
    let mut plan = Plan::default();
    for object in new {
        let before = left.remove(&Identity::from(object));
        let step = if before.is_some() { Step::Change } else { Step::Create };
        match with_difference(Change::new(object.reference(), step, None), before, object) {
            change if before.is_some() && change.paths.is_empty() => plan.unchanged += 1,
            change => plan.changes.push(change),
        }
    }
    let gone = old.filter(|object| left.contains_key(&Identity::from(*object)));
    plan.changes.extend(gone.map(|object| Change::new(object.reference(), Step::Prune, None)));
    plan
}
