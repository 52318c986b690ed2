//! Helpers that build and validate a container spec from user input.

use serde_json::{Value, json};

use crate::fault::InvalidValue;
use crate::field;
use crate::size::{Cpu, Memory};

/// Linux refuses to exec a program with a longer argument or environment variable.
const MAX_ARG_BYTES: usize = (128 << 10) - 1;

/// Escapes text for `command`, `args` or an `env` value, where the kubelet expands `$(NAME)` and `$$`.
pub fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

/// Sets both the request and the limit of each given resource.
pub fn reserve(container: &mut Value, memory: Option<Memory>, cpu: Option<Cpu>) {
    let amounts = [("memory", memory.map(|memory| memory.to_string())), ("cpu", cpu.map(|cpu| cpu.to_string()))];
    for (resource, amount) in amounts.into_iter().filter_map(|(resource, amount)| Some((resource, amount?))) {
        for bound in ["requests", "limits"] {
            field::set(container, &["resources", bound, resource], amount.as_str().into());
        }
    }
}

/// An existing variable keeps its position, since later ones may refer to it.
pub(crate) fn set_variable(container: &mut Value, name: &str, mut variable: Value) {
    variable["name"] = name.into();
    if !container["env"].is_array() {
        container["env"] = json!([]);
    }
    if let Some(variables) = container["env"].as_array_mut() {
        let mut same = variables.iter_mut().filter(|known| known["name"] == name).peekable();
        match same.peek() {
            Some(_) => same.for_each(|known| *known = variable.clone()),
            None => variables.push(variable),
        }
    }
}

/// The error never quotes the value, nor an invalid name, which may be part of a value.
pub fn check_variable(name: &str, value: &str) -> Result<(), InvalidValue> {
    if !is_variable_name(name) {
        let rule = "letters, digits, \"_\", \".\" and \"-\", at most 253, and starts with a letter or \"_\"";
        Err(InvalidValue::new(format!("a variable's name has {rule}")))
    } else if value.contains('\0') {
        Err(InvalidValue::new(format!("the value of {name} holds a NUL byte, which no program can be given")))
    } else if name.len() + 1 + value.len() > MAX_ARG_BYTES {
        Err(InvalidValue::new(format!("the value of {name} is longer than the 128 KiB that a program can be given")))
    } else {
        Ok(())
    }
}

pub(crate) fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.len() <= 253
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
}

pub fn check_label(key: &str, value: &str) -> Result<(), InvalidValue> {
    let is_word = |word: &str, max_len: usize| {
        let has_alphanumeric_ends =
            [word.chars().next(), word.chars().last()].iter().flatten().all(char::is_ascii_alphanumeric);
        has_alphanumeric_ends
            && word.len() <= max_len
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
    };
    let (prefix, name) = key.split_once('/').unwrap_or(("a", key));
    if !prefix.is_empty() && is_word(prefix, 253) && !name.is_empty() && is_word(name, 63) && is_word(value, 63) {
        return Ok(());
    }
    let rule = "each side has at most 63 letters, digits, \"_\", \".\" and \"-\"";
    Err(InvalidValue::new(format!("{:?} is not a label; write it like disk=ssd: {rule}", format!("{key}={value}"))))
}
