//! What a CRD says about its status: its printer columns, its enums, and whether it has a place for a state at all.

use super::vocabulary::{Meaning, meaning, words_of};
use super::{Severity, Signal, conditions, fields};
use crate::field::Field;
use crate::object::Object;

/// Printer columns with these names show the overall state.
const STATE_COLUMNS: [&str; 4] = ["status", "state", "phase", "health"];
const READY_COLUMNS: [&str; 3] = ["ready", "available", "healthy"];
/// Fields that hold prose, and are often empty while all is well.
const PROSE: [&str; 5] = ["message", "reason", "error", "description", "details"];
/// Fields that an operator fills in once it has made the thing that they name.
const OUTPUTS: [&str; 12] =
    ["id", "uid", "uuid", "arn", "url", "uri", "endpoint", "address", "ip", "host", "hostname", "name"];
const MAX_COLUMNS: usize = 32;

#[derive(Clone, Debug, Default, PartialEq)]
pub(in crate::rules) struct StatusSchema {
    /// The types of the conditions that a column shows as the overall state.
    conditions: Vec<String>,
    fields: Vec<StateField>,
    /// Whether the status can hold only IDs and addresses.
    has_only_outputs: bool,
}

#[derive(Clone, Debug, PartialEq)]
struct StateField {
    path: String,
    is_in_a_column: bool,
    /// Its enum, if it has one.
    values: Vec<String>,
}

impl StatusSchema {
    /// `None` if they say nothing of use. `schema` is that of the whole object.
    pub(in crate::rules) fn of(schema: Field<'_>, columns: Field<'_>) -> Option<Self> {
        let schema_at = |path: &str| path.split('.').fold(schema, |parent, key| parent.key("properties").key(key));
        let field = |path: &str, is_in_a_column| {
            let values = schema_at(path).key("enum").items().filter_map(Field::nonempty).map(str::to_owned).collect();
            StateField { path: path.to_owned(), is_in_a_column, values }
        };
        let mut found = Self { has_only_outputs: has_only_outputs(schema_at("status")), ..Self::default() };
        for column in columns.items().take(MAX_COLUMNS).filter(|column| column.key("priority").count() == 0) {
            let name = column.key("name").text().to_lowercase();
            let path = column.key("jsonPath").text().trim_start_matches('.');
            if !STATE_COLUMNS.contains(&name.as_str()) && !READY_COLUMNS.contains(&name.as_str()) {
                continue;
            }
            if let Some(name) = condition_in(path) {
                found.conditions.extend((!meaning(name).is_abnormal()).then(|| name.to_owned()));
            } else if path.starts_with("status.")
                && matches!(schema_at(path).key("type").text(), "string" | "boolean")
                && !meaning(path).is_abnormal()
                && !words_of(path).last().is_some_and(|last| PROSE.contains(&last.as_str()))
            {
                found.fields.push(field(path, true));
            }
        }
        for path in ["status.phase", "status.state", "status.status"] {
            let field = field(path, false);
            if !field.values.is_empty() && found.fields.iter().all(|known| known.path != path) {
                found.fields.push(field);
            }
        }
        (found != Self::default()).then_some(found)
    }

    /// Adds to the `signals` that the status gave by itself, and corrects those that were a guess.
    pub(super) fn refine(&self, object: &Object, is_job_like: bool, signals: &mut Vec<Signal>) {
        let is_stated = signals.iter().any(|signal| signal.severity == Severity::Ready);
        let mut awaited = Vec::new();
        for field in &self.fields {
            let value = object.at(&field.path);
            if value.nonempty().is_none() && !value.0.is_boolean() {
                awaited.extend(field.is_in_a_column.then(|| field.path.clone()));
                continue;
            }
            // The words of a sentence are no state.
            if value.text().split_whitespace().count() > 4 {
                continue;
            }
            let shown = fields::shown(&field.path, value);
            let known = signals.iter().position(|signal| signal.field == shown).map(|at| signals.remove(at));
            let mut signal = known.unwrap_or_else(|| fields::column(&field.path, value, is_job_like));
            let by_enum = field.by_enum(value.text()).filter(|_| !is_job_like && !is_stated);
            if let Some((severity, why)) = by_enum {
                (signal.severity, signal.field) = (severity, format!("{shown}, {why}"));
            }
            signals.push(signal);
        }
        for name in &self.conditions {
            let condition = conditions::current_conditions(object).find(|(own, _)| own == name);
            let severity = match condition.map(|(_, condition)| conditions::holds(condition)) {
                None => {
                    awaited.push(format!("condition {name}"));
                    continue;
                }
                // Any other has given its signal already.
                _ if !matches!(meaning(name), Meaning::Unknown | Meaning::Started) => continue,
                Some(Some(true)) => Severity::LikelyReady,
                Some(_) => Severity::NotReady,
            };
            signals.push(Signal::new(severity, format!("condition {name}, which its CRD shows"), ""));
        }
        if is_job_like || signals.iter().any(|signal| signal.severity >= Severity::Ready) {
            return;
        }
        // One column with a value is enough: a kind may have columns that only some of its objects fill.
        let columns = self.conditions.len() + self.fields.iter().filter(|field| field.is_in_a_column).count();
        if let Some(first) = awaited.first().filter(|_| awaited.len() == columns) {
            let field = format!("{first}, which its CRD shows, is not set");
            signals.push(Signal::new(Severity::NotReady, field, format!("waiting for {first}")));
        } else if self.has_only_outputs && object.at("status").entries().any(|(_, value)| value.nonempty().is_some()) {
            let field = "its status is filled in, and its CRD has no field for a state".to_owned();
            signals.push(Signal::new(Severity::LikelyReady, field, ""));
        }
    }
}

impl StateField {
    /// Reads a value that says little by itself from the other values of its enum.
    fn by_enum(&self, value: &str) -> Option<(Severity, &'static str)> {
        self.values.iter().find(|known| *known == value && fields::severity(value, false, true) < Severity::Ready)?;
        let others = self.values.iter().filter(|other| *other != value);
        let others: Vec<Severity> = others.map(|other| fields::severity(other, false, true)).collect();
        if others.contains(&Severity::Ready) {
            return Some((Severity::NotReady, "while its CRD has another value for ready"));
        }
        // Without a value for work in progress, this one might be it.
        (others.contains(&Severity::Reconciling) && others.iter().all(|other| *other > Severity::Ready))
            .then_some((Severity::LikelyReady, "the only value in its CRD that is neither work nor trouble"))
    }
}

/// The type in a path like `status.conditions[?(@.type=="Ready")].status`.
fn condition_in(path: &str) -> Option<&str> {
    let filter = path.strip_prefix("status.conditions[?(@.type")?.strip_suffix(")].status")?;
    Some(filter.trim_start().strip_prefix("==")?.trim().trim_matches(['"', '\'']))
}

fn has_only_outputs(status: Field<'_>) -> bool {
    let is_output = |(key, schema): (&str, Field<'_>)| {
        let is_named_so = words_of(key).last().is_some_and(|last| OUTPUTS.contains(&last.as_str()));
        is_named_so && schema.key("type").text() == "string" && !schema.key("enum").exists()
    };
    let mut properties = status.key("properties").entries().peekable();
    !status.key("x-kubernetes-preserve-unknown-fields").is_true()
        && properties.peek().is_some()
        && properties.all(is_output)
}
