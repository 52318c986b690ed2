//! Which nodes a pod may run on, as the DaemonSet controller decides it.

use std::str::FromStr;

use serde_json::{Value, json};

use crate::container::check_label;
use crate::fault::InvalidValue;
use crate::field::{self, Field};
use crate::object::Object;

const REQUIRED: [&str; 4] =
    ["affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms"];
const NAME_FIELD: &str = "metadata.name";
const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];
const OF_A_NODE_THAT_IS_DOWN: [&str; 2] = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];
const OF_A_NODE_THAT_IS_BUSY: [&str; 4] = [
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/pid-pressure",
    "node.kubernetes.io/unschedulable",
];

/// Taints to put up with, written `KEY`, `KEY=VALUE`, either with `:EFFECT`, or `all`.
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

/// Adds a toleration to a pod template.
pub fn tolerate(pod: &mut Object, toleration: &Toleration) {
    let known = pod.at("spec.tolerations").items().map(|known| known.0);
    pod.set(&["spec", "tolerations"], known.chain([&toleration.0]).cloned().collect::<Value>());
}

/// Adds the tolerations that every DaemonSet's pod gets. They take the place of any that would run out.
pub(super) fn tolerate_as_a_daemon(spec: &mut Value) {
    let network = Field(spec).key("hostNetwork").is_true().then_some("node.kubernetes.io/network-unavailable");
    let automatic = OF_A_NODE_THAT_IS_DOWN
        .map(|key| (key, "NoExecute"))
        .into_iter()
        .chain(OF_A_NODE_THAT_IS_BUSY.into_iter().chain(network).map(|key| (key, "NoSchedule")));
    let is_replaced =
        |own: &Field<'_>| automatic.clone().any(|pair| pair == (own.key("key").text(), own.key("effect").text()));
    let own = Field(spec).key("tolerations").items().filter(|own| !is_replaced(own)).map(|own| own.0.clone());
    let added = automatic.clone().map(|(key, effect)| json!({"key": key, "operator": "Exists", "effect": effect}));
    let all = own.chain(added).collect();
    field::set(spec, &["tolerations"], all);
}

/// Lets the pod run on this node alone. The scheduler still checks that it fits, which `nodeName` would skip.
pub(super) fn pin(spec: &mut Value, node: &str) {
    field::remove(spec, &["nodeName"]);
    field::set(spec, &REQUIRED, json!([{"matchFields": [{"key": NAME_FIELD, "operator": "In", "values": [node]}]}]));
}

/// Why the pod is not to run on the node. That the node is down is no such reason.
pub(super) fn objection(spec: Field<'_>, node: &Object) -> Option<String> {
    if spec.key("nodeName").nonempty().is_some_and(|name| name != node.name()) {
        return Some("the template names another node".to_owned());
    }
    let mut selector = spec.key("nodeSelector").entries();
    if let Some((key, value)) = selector.find(|(key, value)| node.label(key) != Some(value.text())) {
        return Some(format!("it lacks the label {key}={}", value.text()));
    }
    let terms = required_terms(spec);
    if terms.exists() && !terms.items().any(|term| matches(term, node)) {
        return Some("it does not match the node affinity".to_owned());
    }
    let is_blocking = |taint: &Field<'_>| {
        taint.key("effect").text() != "PreferNoSchedule"
            && !OF_A_NODE_THAT_IS_DOWN.contains(&taint.key("key").text())
            && !spec.key("tolerations").items().any(|toleration| tolerates(toleration, *taint))
    };
    let taint = node.at("spec.taints").items().find(is_blocking)?;
    let value = taint.key("value").nonempty().map(|value| format!("={value}")).unwrap_or_default();
    Some(format!("its taint {}{value}:{} is not tolerated", taint.key("key").text(), taint.key("effect").text()))
}

fn required_terms(spec: Field<'_>) -> Field<'_> {
    REQUIRED.into_iter().fold(spec, Field::key)
}

/// A term that asks for nothing matches no node.
fn matches(term: Field<'_>, node: &Object) -> bool {
    let labels = term.key("matchExpressions").items().map(|rule| holds(rule, node.label(rule.key("key").text())));
    let name = |rule: Field<'_>| (rule.key("key").text() == NAME_FIELD).then(|| node.name());
    let mut answers = labels.chain(term.key("matchFields").items().map(|rule| holds(rule, name(rule)))).peekable();
    answers.peek().is_some() && answers.all(|holds| holds)
}

fn holds(rule: Field<'_>, value: Option<&str>) -> bool {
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
    let agrees = |key: &str| toleration.key(key).nonempty().is_none_or(|own| own == taint.key(key).text());
    agrees("key")
        && agrees("effect")
        && match toleration.key("operator").text() {
            "Exists" => true,
            "" | "Equal" => toleration.key("value").text() == taint.key("value").text(),
            _ => false,
        }
}
