//! Compiles and evaluates CEL expressions.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use cel::parser::PrattParser;
use cel::{Context, Env, ExecutionError, IdedExpr};
use serde_json::{Value, json};

use super::generic::current_conditions;
use super::meter::{self, Meter};
use crate::field::Field;
use crate::object::Object;
use crate::wording::cut;

pub(super) const VARIABLES: [&str; 5] = ["self", "metadata", "spec", "status", "conditions"];
const MAX_LEN: usize = 2000;
const MAX_QUOTED_LEN: usize = 160;
/// The stack that the deepest expression needs. In a debug build, that is more than a thread has.
const STACK: usize = if cfg!(debug_assertions) { 16 << 20 } else { 1 << 20 };
const MAX_DEPTH: u16 = 64;

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));

#[derive(Debug)]
pub(super) struct Expression {
    source: String,
    tree: IdedExpr,
    paths: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub(super) enum EvalError {
    MissingField,
    Invalid(String),
}

impl Expression {
    pub(super) fn compile(source: &str, variables: &[String]) -> Result<Self, String> {
        if source.len() > MAX_LEN {
            return Err(format!("the expression is longer than the limit of {MAX_LEN} characters"));
        }
        stacker::maybe_grow(STACK, STACK, || Self::parse(source, variables))
    }

    fn parse(source: &str, variables: &[String]) -> Result<Self, String> {
        let mut tree =
            PrattParser::new().enable_optional_syntax(true).max_recursion_depth(MAX_DEPTH).parse(source).map_err(
                |errors| match errors.errors.first() {
                    Some(error) => {
                        format!("this is not valid CEL, at column {}: {}", error.pos.1, cut(&error.msg, MAX_QUOTED_LEN))
                    }
                    None => "this is not valid CEL".to_owned(),
                },
            )?;
        let paths = meter::install(&mut tree, variables)?;
        Ok(Self { source: source.split_whitespace().collect::<Vec<_>>().join(" "), tree, paths })
    }

    pub(super) fn source(&self) -> &str {
        &self.source
    }

    /// The dotted paths of the fields that it reads.
    pub(super) fn paths(&self) -> &[String] {
        &self.paths
    }
}

/// The variables for evaluating expressions against one object. All evaluations share one budget.
pub(super) struct Scope<'a> {
    context: Context<'static, 'static>,
    object: &'a Object,
    conditions: Value,
    meter: Meter,
    /// The error of each `let` that failed for a reason other than a missing field.
    let_errors: HashMap<String, String>,
}

impl<'a> Scope<'a> {
    /// Binds only the `wanted` variables, since each one is a copy.
    pub(super) fn of(object: &'a Object, lets: &[(String, Expression)], wanted: impl Fn(&str) -> bool) -> Self {
        let (mut context, meter) = (Context::with_env(ENVIRONMENT.clone()), Meter::default());
        meter.attach(&mut context);
        let current = current_conditions(object).filter(|_| wanted("conditions"));
        let conditions: Value = current.map(|(name, condition)| (name, condition.0.clone())).collect();
        for name in VARIABLES.into_iter().filter(|name| wanted(name)) {
            let value = match name {
                "self" => object.json(),
                "conditions" => &conditions,
                part => object.at(part).0,
            };
            context.add_variable_from_value(name, if value.is_null() { to_cel(&json!({})) } else { to_cel(value) });
        }
        let mut scope = Self { context, object, conditions, meter, let_errors: HashMap::new() };
        for (name, expression) in lets {
            match scope.evaluate(expression) {
                Ok(value) => drop(scope.context.add_variable(name, value)),
                Err(EvalError::Invalid(why)) => drop(scope.let_errors.insert(name.clone(), why)),
                Err(EvalError::MissingField) => {}
            }
        }
        scope
    }

    pub(super) fn holds(&self, expression: &Expression) -> Result<bool, EvalError> {
        match self.evaluate(expression)? {
            cel::Value::Bool(holds) => Ok(holds),
            other => Err(EvalError::Invalid(format!("it is a {}, and not true or false", other.type_of()))),
        }
    }

    /// The result, if it is a non-empty string or an integer.
    pub(super) fn text(&self, expression: &Expression) -> Option<String> {
        as_text(&self.evaluate(expression).ok()?)
    }

    /// Like [`Self::text`], but also accepts a list.
    pub(super) fn texts(&self, expression: &Expression) -> Vec<String> {
        match self.evaluate(expression) {
            Ok(cel::Value::List(items)) => items.iter().filter_map(as_text).collect(),
            other => Vec::from_iter(other.ok().as_ref().and_then(as_text)),
        }
    }

    /// Formats a field and its value for `--explain`.
    pub(super) fn describe(&self, path: &str) -> Option<String> {
        let field = match path.split('.').next()? {
            "conditions" => path.split('.').skip(1).fold(Field(&self.conditions), Field::key),
            "metadata" | "spec" | "status" => self.object.at(path),
            _ => return None,
        };
        Some(match field.present() {
            Some(value) => format!("{path} = {}", cut(&value.0.to_string(), MAX_QUOTED_LEN)),
            None => format!("{path} is missing"),
        })
    }

    fn evaluate(&self, expression: &Expression) -> Result<cel::Value, EvalError> {
        let result = stacker::maybe_grow(STACK, STACK, || self.context.resolve(&expression.tree));
        // `||` and `exists` can swallow the meter's error.
        if self.meter.is_spent() {
            return Err(EvalError::Invalid(meter::OVER_BUDGET.to_owned()));
        }
        result.map_err(|error| match error {
            ExecutionError::UndeclaredReference(name) => {
                self.let_errors.get(name.as_str()).cloned().map_or(EvalError::MissingField, EvalError::Invalid)
            }
            ExecutionError::NoSuchKey(_) | ExecutionError::IndexOutOfBounds(_) => EvalError::MissingField,
            other => EvalError::Invalid(cut(&other.to_string(), MAX_QUOTED_LEN)),
        })
    }
}

/// Null fields are absent and integers are signed, as in Kubernetes' own CEL.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => cel::Value::Bool(*flag),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| cel::Value::Float(number.as_f64().unwrap_or_default()), cel::Value::Int)
        }
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(entries) => {
            let present = entries.iter().filter(|(_, value)| !value.is_null());
            present.map(|(key, value)| (key.clone(), to_cel(value))).collect::<HashMap<_, _>>().into()
        }
    }
}

fn as_text(value: &cel::Value) -> Option<String> {
    match value {
        cel::Value::String(text) if !text.is_empty() => Some(text.to_string()),
        cel::Value::Int(number) => Some(number.to_string()),
        _ => None,
    }
}
