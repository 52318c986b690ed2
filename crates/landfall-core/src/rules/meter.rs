//! A cost limit that keeps a rule from hanging the judge, since the CEL library has none.
//!
//! Every value that an expression reads, and every list that it loops over, is wrapped in a call that charges for its
//! size. Nothing can be built or compared without being read first, so this bounds both time and memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators};
use cel::objects::OptionalValue;
use cel::{Context, ExecutionError, IdedExpr, Value};

use crate::wording::closest;

pub(super) const OVER_BUDGET: &str = "it takes more work than a rule may";
/// Enough to read the largest object that the API server stores several times.
const BUDGET: usize = 1_000_000;
/// A regex is compiled at each use.
const REGEX_COST: usize = 10_000;
const MAX_DEPTH: usize = 32;
/// Not valid CEL identifiers, so a rule cannot call them.
const READ: &str = "@read";
const LOOP: &str = "@loop";
const PATTERN: &str = "@pattern";
const FUNCTIONS: [&str; 14] = [
    "size",
    "contains",
    "startsWith",
    "endsWith",
    "matches",
    "int",
    "double",
    "string",
    "bool",
    "type",
    "dyn",
    "or",
    "orValue",
    "hasValue",
];
const TYPES: [&str; 6] = ["int", "double", "string", "bool", "list", "map"];

type Cost = fn(&Value) -> usize;

#[derive(Clone, Default)]
pub(super) struct Meter(Arc<AtomicUsize>);

impl Meter {
    pub(super) fn attach(&self, context: &mut Context<'_, '_>) {
        // The cost per iteration is an estimate: the length limit bounds a loop's body, and most bodies are small.
        let costs: [(&str, Cost); 3] = [(READ, size), (LOOP, |range| 8 * length(range)), (PATTERN, |_| REGEX_COST)];
        for (name, cost) in costs {
            let meter = self.clone();
            let charge = move |value: Value| {
                meter.0.fetch_add(cost(&value), Ordering::Relaxed);
                match &value {
                    _ if meter.is_spent() => Err(ExecutionError::function_error(name, OVER_BUDGET)),
                    // `all` is true on an empty map, which would make an object without conditions ready.
                    Value::Map(entries) if name == LOOP && entries.map.is_empty() => {
                        Err(ExecutionError::no_such_key(""))
                    }
                    _ => Ok(value),
                }
            };
            // This fails only if the name is a CEL builtin.
            let _ = context.add_function(name, charge);
        }
    }

    pub(super) fn is_spent(&self) -> bool {
        self.0.load(Ordering::Relaxed) > BUDGET
    }
}

fn length(value: &Value) -> usize {
    match value {
        Value::List(items) => 1 + items.len(),
        Value::Map(entries) => 1 + entries.map.len(),
        _ => 1,
    }
}

fn size(value: &Value) -> usize {
    1 + match value {
        Value::List(items) => items.iter().map(size).sum(),
        Value::Map(entries) => entries.map.values().map(size).sum(),
        Value::String(text) => text.len() / 16,
        Value::Bytes(bytes) => bytes.len() / 16,
        Value::Opaque(opaque) => opaque.downcast_ref::<OptionalValue>().and_then(OptionalValue::value).map_or(0, size),
        _ => 0,
    }
}

/// Inserts the metering calls, and checks variable and function names. Returns the field paths that are read.
pub(super) fn install(tree: &mut IdedExpr, variables: &[String]) -> Result<Vec<String>, String> {
    let mut walk = Instrumenter { variables: variables.to_vec(), globals: variables.len(), paths: Vec::new() };
    walk.value(tree, 0).map(|()| walk.paths)
}

struct Instrumenter {
    /// The rule's variables, followed by those of the enclosing loops.
    variables: Vec<String>,
    globals: usize,
    paths: Vec<String>,
}

impl Instrumenter {
    fn value(&mut self, node: &mut IdedExpr, depth: usize) -> Result<(), String> {
        if let Some(path) = self.field_path(node, depth)? {
            let root = path.split('.').next();
            let innermost = self.variables.iter().rposition(|name| Some(name.as_str()) == root);
            if innermost.is_some_and(|index| index < self.globals) {
                self.paths.push(path.split(".*").next().unwrap_or_default().to_owned());
            }
            wrap(node, READ);
        }
        Ok(())
    }

    /// The node's path, if it is a variable or a field of one. `*` stands for a computed key.
    fn field_path(&mut self, node: &mut IdedExpr, depth: usize) -> Result<Option<String>, String> {
        if depth > MAX_DEPTH {
            return Err(format!("the expression is nested past the limit of {MAX_DEPTH} levels"));
        }
        let depth = depth + 1;
        match &mut node.expr {
            Expr::Ident(name) if self.variables.contains(name) => return Ok(Some(name.clone())),
            Expr::Ident(name) if name.starts_with('@') || TYPES.contains(&name.as_str()) => {}
            Expr::Ident(name) => return Err(unknown("variable", name, self.variables.iter().map(String::as_str))),
            Expr::Select(select) => {
                return Ok(self.field_path(&mut select.operand, depth)?.map(|path| format!("{path}.{}", select.field)));
            }
            Expr::Call(CallExpr { func_name, target: None, args })
                if [operators::INDEX, operators::OPT_INDEX, operators::OPT_SELECT].contains(&func_name.as_str()) =>
            {
                let [operand, key] = args.as_mut_slice() else { return Err("this is not valid CEL".to_owned()) };
                let name = match &key.expr {
                    Expr::Literal(LiteralValue::String(name)) if !name.contains('.') => name.to_string(),
                    _ => "*".to_owned(),
                };
                self.value(key, depth)?;
                return Ok(self.field_path(operand, depth)?.map(|path| format!("{path}.{name}")));
            }
            Expr::Call(call) => self.call(call, depth)?,
            Expr::Comprehension(each) => {
                self.value(&mut each.iter_range, depth)?;
                wrap(&mut each.iter_range, LOOP);
                let outer = self.variables.len();
                self.variables.extend([each.iter_var.clone()].into_iter().chain(each.iter_var2.clone()));
                self.value(&mut each.loop_step, depth)?;
                self.variables.truncate(outer);
            }
            Expr::List(list) => list.elements.iter_mut().try_for_each(|element| self.value(element, depth))?,
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                        self.value(&mut entry.key, depth).and(self.value(&mut entry.value, depth))?;
                    }
                }
            }
            Expr::Literal(_) => {}
            Expr::Struct(_) | Expr::Unspecified => return Err("a rule cannot construct a message type".to_owned()),
        }
        Ok(None)
    }

    fn call(&mut self, call: &mut CallExpr, depth: usize) -> Result<(), String> {
        let name = call.func_name.as_str();
        if name.starts_with(|c: char| c.is_ascii_alphabetic()) && !FUNCTIONS.contains(&name) {
            return Err(unknown(
                "function",
                name,
                FUNCTIONS.into_iter().chain(["has", "all", "exists", "exists_one", "filter", "map"]),
            ));
        }
        call.target
            .iter_mut()
            .map(|target| &mut **target)
            .chain(&mut call.args)
            .try_for_each(|operand| self.value(operand, depth))?;
        if let Some(pattern) = call.args.last_mut().filter(|_| call.func_name == "matches") {
            if let Expr::Literal(LiteralValue::String(text)) = &pattern.expr {
                check_pattern(text)?;
            }
            wrap(pattern, PATTERN);
        }
        Ok(())
    }
}

fn check_pattern(pattern: &str) -> Result<(), String> {
    // The error's first lines only repeat the pattern.
    regex_syntax::parse(pattern).map(drop).map_err(|error| {
        let error = error.to_string();
        format!("the pattern is not valid: {}", error.rsplit("error: ").next().unwrap_or_default())
    })
}

fn wrap(node: &mut IdedExpr, function: &str) {
    let inner = std::mem::take(node);
    *node = IdedExpr {
        id: inner.id,
        expr: Expr::Call(CallExpr { func_name: function.to_owned(), target: None, args: vec![inner] }),
    };
}

fn unknown<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a str> + Clone) -> String {
    match closest(name, known.clone()).filter(|meant| *meant != name) {
        Some(meant) => format!("there is no {what} {name}; did you mean {meant}?"),
        None => format!("there is no such {what} as {name} here; there are {}", known.collect::<Vec<_>>().join(", ")),
    }
}
