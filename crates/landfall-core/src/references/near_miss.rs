//! Whether a Service that selects nothing was meant for a workload. Many are empty on purpose.

use super::workload::{LabelMap, Template};

/// Words in the labels that a controller or a later release gives to some pods.
const ROLES: [&str; 10] =
    ["active", "canary", "leader", "master", "preview", "primary", "replica", "role", "secondary", "standby"];
/// Words by which the names of a Service and its workload often differ.
const KIND_WORDS: [&str; 6] = ["deploy", "deployment", "service", "statefulset", "sts", "svc"];

pub(super) struct Candidate<'a> {
    pub(super) name: &'a str,
    pub(super) template: &'a Template,
    /// Whether another Service selects it.
    pub(super) has_service: bool,
    /// Whether something may add labels to its pods.
    pub(super) may_gain_labels: bool,
}

impl Candidate<'_> {
    pub(super) fn is_meant_by(&self, service: &str, selector: &LabelMap) -> bool {
        let labels = &self.template.labels;
        let mismatches: Vec<_> = self.template.mismatches(selector).collect();
        let is_slip = |(key, value): &(&String, &String)| match labels.get(*key) {
            // A Service `api` that selects app=api does not mean the workload `app`.
            Some(theirs) => is_typo(value, theirs) && (!has_word(service, value) || has_word(self.name, value)),
            None => labels.iter().any(|(other, theirs)| {
                theirs == *value && (is_typo(key, other) || !self.has_service && mismatches.len() == selector.len())
            }),
        };
        let names_a_role = mismatches.iter().any(|(key, value)| words(key).chain(words(value)).any(is_role));
        let only_adds = mismatches.len() < selector.len() && mismatches.iter().all(|it| !labels.contains_key(it.0));
        let is_its_namesake = stem(service) == stem(self.name) && !self.has_service;
        mismatches.iter().all(is_slip) || is_its_namesake && !names_a_role && !(only_adds && self.may_gain_labels)
    }
}

fn is_role(word: &str) -> bool {
    ROLES.iter().any(|role| word.eq_ignore_ascii_case(role))
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
}

fn has_word(name: &str, word: &str) -> bool {
    format!("-{name}-").contains(&format!("-{word}-"))
}

fn stem(name: &str) -> Vec<&str> {
    words(name).filter(|word| !KIND_WORDS.contains(word)).collect()
}

/// Versions and shards, such as `v1` and `v2` or `db-a` and `db-b`, differ on purpose.
fn is_typo(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(str::to_lowercase);
    let series = |text: &str| {
        let parts = words(text).rev().enumerate().filter(|(index, word)| *index > 0 || word.len() > 1);
        parts.flat_map(|(_, word)| word.chars().rev()).filter(|c| !c.is_numeric()).collect::<String>()
    };
    let length = one.len().max(other.len());
    words(&one).collect::<String>() == words(&other).collect::<String>() && !one.contains(char::is_numeric)
        || one == other
        || length >= 3 && series(&one) != series(&other) && strsim::damerau_levenshtein(&one, &other) == 1
}
