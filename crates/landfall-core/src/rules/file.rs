//! Parses rules from YAML. Every fault has a line number.

use super::expression::{Expression, VARIABLES};
use super::rule::{Clause, Rule};
use crate::fault::{Fault, Faults};
use crate::field::Field;
use crate::input::{Manifest, read_documents};
use crate::object::is_custom_group;
use crate::status::State;
use crate::wording::closest;

const KEYS: [&str; 13] = [
    "group",
    "kinds",
    "states",
    "otherwise",
    "let",
    "message",
    "summary",
    "pods",
    "run",
    "runsOnce",
    "disposable",
    "ignoresStatus",
    "generationLags",
];
const STATES: [(&str, State); 7] = [
    ("progressing", State::Progressing),
    ("running", State::Progressing),
    ("degraded", State::Degraded),
    ("ready", State::Ready),
    ("succeeded", State::Succeeded),
    ("failed", State::Failed),
    ("suspended", State::Suspended),
];
const MAX_CLAUSES: usize = 100;

/// The groups and kinds that a rule applies to.
#[derive(Clone, Debug)]
pub(super) struct KindSelector {
    groups: Vec<String>,
    kinds: Vec<String>,
}

impl KindSelector {
    pub(super) fn of(document: &Manifest) -> Result<Self, Fault> {
        let names = |key: &str, example: &str| {
            let field = document.object.at(key);
            let items = if field.0.is_string() { vec![field] } else { field.items().collect() };
            let names: Option<Vec<String>> = items.iter().map(|name| name.nonempty().map(str::to_owned)).collect();
            names
                .filter(|names| !names.is_empty())
                .ok_or_else(|| document.fault(key, format!("must be a name or a list of names, like {example}")))
        };
        let groups = names("group", "example.com or \"*.example.com\"")?;
        if let Some(group) = groups.iter().find(|group| !is_custom_group(group) || group.contains('/')) {
            let fault = document.fault("group", format!("{group:?} is not the API group of a custom kind"));
            return Err(fault.with_hint("write it without a version; rules do not apply to built-in kinds"));
        }
        let kinds = names("kinds", "[Widget] or \"*\"")?;
        let is_a_kind = |kind: &str| {
            kind.starts_with(|c: char| c == '*' || c.is_ascii_uppercase())
                && kind.chars().skip(1).all(|c| c.is_ascii_alphanumeric())
        };
        match kinds.iter().find(|kind| !is_a_kind(kind)) {
            Some(kind) => Err(document
                .fault("kinds", format!("{kind:?} is not a kind"))
                .with_hint("write each as in an object's kind field: [Widget, Gadget]")),
            None => Ok(Self { groups, kinds }),
        }
    }

    /// 0 if the selector does not match. An exact name scores higher than a wildcard.
    pub(super) fn specificity(&self, group: &str, kind: &str) -> u8 {
        let specificity = |patterns: &[String], name: &str| {
            let one = |pattern: &String| match pattern.strip_prefix('*') {
                Some(end) => u8::from(name.ends_with(end)),
                None => 2 * u8::from(pattern == name),
            };
            patterns.iter().map(one).max().unwrap_or(0)
        };
        specificity(&self.groups, group) * specificity(&self.kinds, kind)
    }
}

pub(super) fn read(file: &str, bytes: &[u8]) -> Result<Vec<Manifest>, Fault> {
    let documents = read_documents(file, bytes)?;
    match documents.iter().find(|document| !document.object.json().is_object()) {
        Some(other) => {
            Err(other.fault("", "this is not a rule").with_hint("a rule is a map with group, kinds and states"))
        }
        None if documents.is_empty() => Err(Fault::new("it holds no rule").in_file(file)),
        None => Ok(documents),
    }
}

pub(super) fn parse(document: &Manifest, name: String) -> Result<Rule, Faults> {
    let mut parser = RuleParser { document, variables: VARIABLES.map(str::to_owned).into(), faults: Vec::new() };
    let top = document.object.root();
    parser.check_keys("", top, &KEYS);
    let lets = parser.expressions("let", top.key("let"));
    for (name, _) in &lets {
        let is_a_name = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_a_name || VARIABLES.contains(&name.as_str()) {
            parser.report(&format!("let.{name}"), "this cannot be the name of a new variable");
        }
    }
    parser.variables.extend(lets.iter().map(|(name, _)| name.clone()));

    let (states, pods) = (top.key("states"), top.key("pods"));
    if states.exists() && !states.0.as_array().is_some_and(|clauses| (1..=MAX_CLAUSES).contains(&clauses.len())) {
        parser.report(
            "states",
            &format!("must be a list of 1 to {MAX_CLAUSES} clauses, like {{when: status.phase == 'Up', is: ready}}"),
        );
    }
    let clauses = states
        .items()
        .take(MAX_CLAUSES)
        .enumerate()
        .filter_map(|(index, clause)| parser.clause(&format!("states[{index}]"), clause))
        .collect();
    parser.check_keys("pods", pods, &["main", "names", "labels", "awaited", "images", "onDelete"]);
    let uses_generic_fallback = match top.key("otherwise").present().map(Field::text) {
        None => !states.exists(),
        Some("generic") => true,
        Some("progressing") => false,
        Some(_) => {
            parser.report("otherwise", "must be generic or progressing");
            false
        }
    };
    let text = top.0.to_string();
    let rule = Rule {
        name,
        variables: VARIABLES.into_iter().filter(|name| text.contains(name)).collect(),
        lets,
        clauses,
        uses_generic_fallback,
        message: parser.optional("message", top.key("message")),
        summary: parser.optional("summary", top.key("summary")),
        run: parser.optional("run", top.key("run")),
        runs_once: parser.optional("runsOnce", top.key("runsOnce")),
        main_pod: parser.optional("pods.main", pods.key("main")),
        pod_names: parser.optional("pods.names", pods.key("names")),
        pod_labels: parser.expressions("pods.labels", pods.key("labels")),
        pod_images: parser.expressions("pods.images", pods.key("images")),
        updates_on_delete: parser.optional("pods.onDelete", pods.key("onDelete")),
        generation_lags: parser.flag("generationLags"),
        awaits_pods: parser.flag("pods.awaited"),
        is_disposable: parser.flag("disposable"),
        ignores_status: parser.flag("ignoresStatus"),
        schema: None,
    };
    Faults::check(parser.faults).map(|()| rule)
}

struct RuleParser<'a> {
    document: &'a Manifest,
    variables: Vec<String>,
    faults: Vec<Fault>,
}

impl RuleParser<'_> {
    fn report(&mut self, path: &str, message: &str) {
        self.faults.push(self.document.fault(path, message));
    }

    fn check_keys(&mut self, path: &str, map: Field<'_>, known: &[&str]) {
        if map.exists() && !map.0.is_object() {
            self.report(path, &format!("must be a map with {}", known.join(", ")));
        }
        for (key, _) in map.entries().filter(|(key, _)| !known.contains(key)) {
            let hint = closest(key, known.iter().copied()).map_or_else(
                || format!("the fields are {}", known.join(", ")),
                |meant| format!("did you mean {meant}?"),
            );
            self.faults.push(self.document.fault(&format!("{path}.{key}"), "a rule has no such field").with_hint(hint));
        }
    }

    fn flag(&mut self, key: &str) -> bool {
        let field = self.document.object.at(key);
        if field.exists() && !field.0.is_boolean() {
            self.report(key, "must be true or false");
        }
        field.is_true()
    }

    fn optional(&mut self, path: &str, field: Field<'_>) -> Option<Expression> {
        let source = field.present()?.0.as_bool().map(|flag| flag.to_string()).or(field.nonempty().map(str::to_owned));
        let compiled = source
            .ok_or_else(|| "must be a CEL expression, as text".to_owned())
            .and_then(|source| Expression::compile(&source, &self.variables));
        compiled.inspect_err(|why| self.report(path, why)).ok()
    }

    fn expressions(&mut self, path: &str, map: Field<'_>) -> Vec<(String, Expression)> {
        let has_values = map.entries().all(|(_, value)| value.exists());
        if map.exists() && !(map.0.is_object() && has_values && map.entries().count() <= MAX_CLAUSES) {
            self.report(path, &format!("must be a map of at most {MAX_CLAUSES} names to CEL expressions"));
            return Vec::new();
        }
        map.entries()
            .filter_map(|(key, value)| Some((key.to_owned(), self.optional(&format!("{path}[{key}]"), value)?)))
            .collect()
    }

    fn clause(&mut self, path: &str, clause: Field<'_>) -> Option<Clause> {
        self.check_keys(path, clause, &["when", "is", "message", "tentative"]);
        let state = STATES.into_iter().find(|(name, _)| *name == clause.key("is").text());
        if state.is_none() {
            self.report(&format!("{path}.is"), &format!("must be one of {}", STATES.map(|(name, _)| name).join(", ")));
        }
        if !clause.key("when").exists() {
            self.report(&format!("{path}.when"), "is missing");
        }
        let (when, message) = (
            self.optional(&format!("{path}.when"), clause.key("when")),
            self.optional(&format!("{path}.message"), clause.key("message")),
        );
        let is_tentative = clause.key("tentative").is_true();
        if clause.key("tentative").exists() && !(is_tentative && clause.key("is").text() == "ready") {
            self.report(&format!("{path}.tentative"), "may only be true, and only where the state is ready");
        }
        Some(Clause { when: when?, state: state?.1, is_running: state?.0 == "running", is_tentative, message })
    }
}
