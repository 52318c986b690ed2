//! Label selectors that limit a pod watch to the operation's pods.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::object::Object;

/// With more workloads than this, their pods are much of the namespace anyway.
const MOST_WORKLOADS: usize = 50;

/// A set-based label selector. An empty one selects everything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Labels(BTreeMap<String, BTreeSet<String>>);

impl Labels {
    /// Selectors that together match all pods of these workloads: one for the Jobs, and one for the others.
    pub(super) fn of_pods(workloads: &[&Object]) -> Vec<Self> {
        let (jobs, others): (Vec<&Object>, Vec<&Object>) =
            workloads.iter().partition(|workload| workload.kind() == "Job");
        let common = |group: Vec<&Object>| group.into_iter().map(Self::of_one).reduce(Self::or);
        let selectors: Vec<Self> = [jobs, others].into_iter().filter_map(common).collect();
        let is_narrow = workloads.len() <= MOST_WORKLOADS && !selectors.iter().any(Self::is_empty);
        if is_narrow { selectors } else { vec![Self::default()] }
    }

    fn of_one(workload: &Object) -> Self {
        let is_named = workload.kind() == "Job" && !workload.at("spec.manualSelector").is_true();
        let pairs: Vec<(&str, &str)> = match is_named {
            true => vec![("job-name", workload.name())],
            false => {
                workload.at("spec.selector.matchLabels").entries().map(|(key, value)| (key, value.text())).collect()
            }
        };
        let is_plain = |text: &str| {
            let is_edge = |c: char| c.is_ascii_alphanumeric();
            text.starts_with(is_edge)
                && text.ends_with(is_edge)
                && text.chars().all(|c| is_edge(c) || "-_./".contains(c))
        };
        let pairs = pairs.into_iter().filter(|(key, value)| is_plain(key) && is_plain(value) && value.len() <= 63);
        Self(pairs.map(|(key, value)| (key.to_owned(), [value.to_owned()].into())).collect())
    }

    fn or(mut self, mut other: Self) -> Self {
        self.0.retain(|key, values| other.0.remove(key).map(|more| values.extend(more)).is_some());
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn selects(&self, object: &Object) -> bool {
        self.0.iter().all(|(key, values)| object.label(key).is_some_and(|value| values.contains(value)))
    }

    pub(super) fn includes(&self, other: &Self) -> bool {
        self.0.iter().all(|(key, values)| other.0.get(key).is_some_and(|theirs| theirs.is_subset(values)))
    }
}

/// The `labelSelector` syntax.
impl fmt::Display for Labels {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let term = |(key, values): (&String, &BTreeSet<String>)| {
            format!("{key} in ({})", values.iter().map(String::as_str).collect::<Vec<_>>().join(","))
        };
        formatter.write_str(&self.0.iter().map(term).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_selector_has_the_labels_that_all_workloads_share_and_is_dropped_where_they_share_none() {
        let by =
            |labels: Value| Object::new(json!({"kind": "Deployment", "spec": {"selector": {"matchLabels": labels}}}));
        let job = |name: &str| Object::new(json!({"kind": "Job", "metadata": {"name": name}}));
        let (web, db) = (by(json!({"app": "web", "tier": "front"})), by(json!({"app": "db"})));
        let of = |workloads: &[&Object]| Vec::from_iter(Labels::of_pods(workloads).iter().map(Labels::to_string));
        assert_eq!(of(&[&web]), ["app in (web),tier in (front)"]);
        assert_eq!(of(&[&web, &job("migrate"), &db]), ["job-name in (migrate)", "app in (db,web)"]);
        for odd in [by(json!({"other": "db"})), by(json!({})), by(json!({"app": ""})), job("a),b")] {
            assert_eq!(of(&[&web, &odd]), [""]);
        }
        let [one, both] = [&[&web][..], &[&web, &db]].map(|workloads| Labels::of_pods(workloads).remove(0));
        assert!(both.includes(&one) && !one.includes(&both) && Labels::default().includes(&both));
    }
}
