//! Jinja templates of manifests, in which a value can never become YAML.
//!
//! ```text
//! template ─▶ Jinja writes a stand-in for each value ─▶ YAML is parsed ─▶ each scalar gets its values
//! ```
//!
//! So the structure of a document is only ever what the template's own text says.
//!
//! Every operator (`rewrite`, `operands`) and every builtin (`builtins`) gets its values through `meter`, which keeps a
//! template within its limits and a number in its spelling.

mod builtins;
mod filters;
#[cfg(test)]
mod limit_tests;
mod lines;
mod meter;
mod operands;
mod rewrite;
mod slots;
mod spelled;
#[cfg(test)]
mod tests;
mod values;
mod written;

use std::borrow::Cow;
use std::sync::{Arc, Mutex, PoisonError};

use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior};

pub use self::filters::dns_name;
pub(super) use self::slots::Slots;
pub use self::values::{Values, values_with_hint};
use super::text::decode;
use crate::fault::Fault;

/// A unit is a step of the template, 64 bytes that it makes or 256 that it reads, so this bounds time and memory.
const FUEL: u64 = 4_000_000;
const DEEPEST: usize = 100;
/// Enough for the deepest source and the deepest calls that the limits allow, whatever thread this runs on.
const STACK: usize = 64 << 20;
/// What looking for a file counts for, beside the file's size.
const LOOKUP_SIZE: usize = 2048;

const TOO_LARGE: &str = "the template expands past the size limit of 64 MiB";
const NULL_AS_TEXT: &str = "the value is null or left empty, and is neither text nor a number";
const HOW_TO_FILL: &str = "give it a value, such as \"\" for empty text, or a | default(…, true)";

/// Reads a file that a template names, relative to its folder. Nothing, if there is no such file.
pub type Neighbours = Arc<dyn Fn(&str) -> Result<Option<Vec<u8>>, String> + Send + Sync>;

/// A template's output, which still lacks its values.
pub(super) struct Rendered {
    pub(super) text: String,
    pub(super) slots: Slots,
    /// The line of the template that each line of the text is from.
    pub(super) lines: Vec<u32>,
}

pub(super) fn render(file: &str, source: &str, values: &Values, neighbours: Neighbours) -> Result<Rendered, Fault> {
    let slots = Slots::new(source, &values.map);
    let expand =
        || expand(file, source, values, neighbours, &slots).map_err(|error| explain(&error, values.hint_for_undefined));
    let text = stacker::grow(STACK, expand)?;
    Ok(Rendered { lines: lines::origins(source, &text), text, slots })
}

fn expand(file: &str, source: &str, values: &Values, neighbours: Neighbours, slots: &Slots) -> Result<String, Error> {
    let mut environment = Environment::empty();
    // As Jupyter Enterprise Gateway has it, whose templates also ask `{% if x %}` of a value that is not set.
    let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build()?;
    environment.set_syntax(syntax.clone());
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_debug(true);
    environment.set_fuel(Some(FUEL));
    environment.set_recursion_limit(DEEPEST);
    // This marks what macros and blocks have written as the template's own text.
    environment.set_auto_escape_callback(|_| AutoEscape::Custom("yaml".into()));
    let writer = slots.clone();
    environment.set_formatter(move |out, state, value| Ok(out.write_str(&writer.stand_in_for(state, value)?)?));
    builtins::install(&mut environment, slots);
    operands::install(&mut environment, slots);

    let mut size = 0;
    let source = rewrite::rewrite(file, source, &syntax, &mut size)?;
    let size = Mutex::new(size);
    environment.set_loader(move |name| {
        let mut size = size.lock().unwrap_or_else(PoisonError::into_inner);
        *size += LOOKUP_SIZE;
        meter::check_size(*size)?;
        let refuse = |why: String| invalid(format!("{name:?} cannot be read: {why}"));
        let Some(bytes) = neighbours(name).map_err(refuse)? else { return Ok(None) };
        let source = decode(&bytes).map_err(|fault| refuse(fault.message))?;
        rewrite::rewrite(name, &source, &syntax, &mut size).map(Some)
    });
    let text = environment.render_named_str(file, &source, values.for_a_template())?;
    meter::check_size(text.len()).map(|()| text)
}

fn invalid(why: impl Into<Cow<'static, str>>) -> Error {
    Error::new(ErrorKind::InvalidOperation, why)
}

/// The library's own long form shows the values, which may be secrets.
fn explain(error: &Error, hint_for_undefined: &str) -> Fault {
    let chain: Vec<&Error> =
        std::iter::successors(Some(error), |error| std::error::Error::source(*error)?.downcast_ref()).collect();
    let error = chain.last().copied().unwrap_or(error);
    let smaller = "make its values smaller or its loops shorter, or split it into several files";
    let fault = match (error.kind(), error.detail()) {
        (ErrorKind::UndefinedError, detail) => {
            let spot = error.template_source().zip(error.range()).and_then(|(source, range)| source.get(range));
            let named = spot.map(|spot| format!("{} is undefined", operands::without_calls(spot).trim()));
            // The library abbreviates the calls around the operands.
            let detail = detail.filter(|detail| named.is_none() || !detail.contains("(...)"));
            Fault::new(detail.map(str::to_owned).or(named).unwrap_or_else(|| error.kind().to_string()))
                .with_hint(hint_for_undefined)
        }
        (ErrorKind::OutOfFuel, _) => {
            Fault::new(format!("{TOO_LARGE}, or goes past the limit of four million steps")).with_hint(smaller)
        }
        (_, Some(TOO_LARGE | "repeated string is too large" | "repeated sequence is too large")) => {
            Fault::new(TOO_LARGE).with_hint(smaller)
        }
        (_, Some("range has too many elements")) => Fault::new("a range goes past the limit of 100,000 numbers"),
        (_, Some(NULL_AS_TEXT)) => Fault::new(NULL_AS_TEXT).with_hint(HOW_TO_FILL),
        (kind, detail) => Fault::new(detail.map_or_else(|| kind.to_string(), |detail| format!("{kind}: {detail}"))),
    };
    let place = chain.iter().rfind(|error| error.line().is_some());
    Fault {
        file: place.and_then(|error| error.name()).map(str::to_owned),
        line: place.and_then(|error| u32::try_from(error.line()?).ok()),
        ..fault
    }
}
