//! Label selectors with `matchLabels` and `matchExpressions`.

use crate::field::Field;

/// An empty selector matches everything.
pub(crate) fn matches(selector: Field<'_>, labels: Field<'_>) -> bool {
    let holds = |term: Field<'_>| {
        let value = labels.key(term.key("key").text());
        let is_listed = term.key("values").items().any(|listed| listed == value);
        match term.key("operator").text() {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => value.exists(),
            _ => !value.exists(),
        }
    };
    selector.key("matchLabels").is_part_of(labels) && selector.key("matchExpressions").items().all(holds)
}

/// Whether a controller adds this label to the pods that it creates.
pub(crate) fn is_added_by_controller(key: &str) -> bool {
    let domains = ["batch.kubernetes.io/", "statefulset.kubernetes.io/", "apps.kubernetes.io/"];
    matches!(key, "pod-template-generation" | "controller-revision-hash" | "controller-uid" | "job-name")
        || key.ends_with("pod-template-hash")
        || domains.iter().any(|domain| key.starts_with(domain))
}
