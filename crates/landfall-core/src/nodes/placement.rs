//! Which nodes a pod may run on, by the DaemonSet controller's rules.

use std::str::FromStr;

use serde_json::{Value, json};

use crate::container::check_label;
use crate::fault::InvalidValue;
use crate::field::{self, Field};
use crate::object::Object;

const REQUIRED_TERMS: [&str; 4] =
    ["affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms"];
const NAME_FIELD: &str = "metadata.name";
const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];
const NODE_DOWN_TAINTS: [&str; 2] = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];
const NODE_BUSY_TAINTS: [&str; 4] = [
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/pid-pressure",
    "node.kubernetes.io/unschedulable",
];

/// A toleration, parsed from `KEY` or `KEY=VALUE` with an optional `:EFFECT`, or from `all`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Toleration(Value);

impl FromStr for Toleration {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        if matches!(text, "all" | "*") {
            return Ok(Self(json!({"operator": "Exists"})));
        }
        let (taint, effect) = text.split_once(':').map_or((text, None), |(taint, effect)| (taint, Some(effect)));
        let (key, value) = taint.split_once('=').map_or((taint, None), |(key, value)| (key, Some(value)));
        if effect.is_some_and(|effect| !EFFECTS.contains(&effect)) || check_label(key, value.unwrap_or("")).is_err() {
            let forms = "write it like gpu, gpu=a100, gpu=a100:NoSchedule, gpu:NoExecute or all";
            return Err(InvalidValue::new(format!("{text:?} is not a taint; {forms}")));
        }
        let operator = if value.is_some() { "Equal" } else { "Exists" };
        Ok(Self(json!({"key": key, "operator": operator, "value": value, "effect": effect})))
    }
}

pub fn tolerate(pod: &mut Object, toleration: &Toleration) {
    let known = pod.at("spec.tolerations").items().map(|known| known.0);
    pod.set(&["spec", "tolerations"], known.chain([&toleration.0]).cloned().collect::<Value>());
}

/// Adds the tolerations that every DaemonSet pod gets. They replace the pod's own for the same taints, which may have
/// `tolerationSeconds`.
pub(super) fn add_daemon_set_tolerations(spec: &mut Value) {
    let network = Field(spec).key("hostNetwork").is_true().then_some("node.kubernetes.io/network-unavailable");
    let automatic = NODE_DOWN_TAINTS
        .map(|key| (key, "NoExecute"))
        .into_iter()
        .chain(NODE_BUSY_TAINTS.into_iter().chain(network).map(|key| (key, "NoSchedule")));
    let is_replaced =
        |own: &Field<'_>| automatic.clone().any(|pair| pair == (own.key("key").text(), own.key("effect").text()));
    let own = Field(spec).key("tolerations").items().filter(|own| !is_replaced(own)).map(|own| own.0.clone());
    let added = automatic.clone().map(|(key, effect)| json!({"key": key, "operator": "Exists", "effect": effect}));
    let all = own.chain(added).collect();
    field::set(spec, &["tolerations"], all);
}

/// Pins the pod by node affinity. Unlike with `nodeName`, the scheduler still checks that it fits.
pub(super) fn pin(spec: &mut Value, node: &str) {
    field::remove(spec, &["nodeName"]);
    let terms = json!([{"matchFields": [{"key": NAME_FIELD, "operator": "In", "values": [node]}]}]);
    field::set(spec, &REQUIRED_TERMS, terms);
}

/// Why the node is not eligible for the pod. A node that is merely down is still eligible.
pub(super) fn exclusion_reason(spec: Field<'_>, node: &Object) -> Option<String> {
    if spec.key("nodeName").nonempty().is_some_and(|name| name != node.name()) {
        return Some("the template names another node".to_owned());
    }
    let mut selector = spec.key("nodeSelector").entries();
    if let Some((key, value)) = selector.find(|(key, value)| node.label(key) != Some(value.text())) {
        return Some(format!("it lacks the label {key}={}", value.text()));
    }
    let terms = REQUIRED_TERMS.into_iter().fold(spec, Field::key);
    if terms.exists() && !terms.items().any(|term| matches_term(term, node)) {
        return Some("it does not match the node affinity".to_owned());
    }
    let is_blocking = |taint: &Field<'_>| {
        taint.key("effect").text() != "PreferNoSchedule"
            && !NODE_DOWN_TAINTS.contains(&taint.key("key").text())
            && !spec.key("tolerations").items().any(|toleration| tolerates(toleration, *taint))
    };
    let taint = node.at("spec.taints").items().find(is_blocking)?;
    let value = taint.key("value").nonempty().map(|value| format!("={value}")).unwrap_or_default();
    Some(format!("its taint {}{value}:{} is not tolerated", taint.key("key").text(), taint.key("effect").text()))
}

/// An empty term matches no node.
fn matches_term(term: Field<'_>, node: &Object) -> bool {
    let labels =
        term.key("matchExpressions").items().map(|rule| matches_requirement(rule, node.label(rule.key("key").text())));
    let name = |rule: Field<'_>| (rule.key("key").text() == NAME_FIELD).then(|| node.name());
    let mut results =
        labels.chain(term.key("matchFields").items().map(|rule| matches_requirement(rule, name(rule)))).peekable();
    results.peek().is_some() && results.all(|holds| holds)
}

fn matches_requirement(rule: Field<'_>, value: Option<&str>) -> bool {
    let mut values = rule.key("values").items().map(Field::text);
    let numbers = || Some((value?.parse::<i64>().ok()?, values.clone().next()?.parse::<i64>().ok()?));
    match rule.key("operator").text() {
        "In" => values.any(|listed| Some(listed) == value),
        "NotIn" => values.all(|listed| Some(listed) != value),
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => numbers().is_some_and(|(value, bound)| value > bound),
        "Lt" => numbers().is_some_and(|(value, bound)| value < bound),
        _ => false,
    }
}

fn tolerates(toleration: Field<'_>, taint: Field<'_>) -> bool {
    let matches_field = |key: &str| toleration.key(key).nonempty().is_none_or(|own| own == taint.key(key).text());
    matches_field("key")
        && matches_field("effect")
        && match toleration.key("operator").text() {
            "Exists" => true,
            "" | "Equal" => toleration.key("value").text() == taint.key("value").text(),
            _ => false,
        }
}
