//! Jinja templates for manifests, in which a value cannot inject YAML.
//!
//! ```text
//! template ─▶ Jinja writes a placeholder for each value ─▶ YAML is parsed ─▶ placeholders in scalars are filled
//! ```
//!
//! So only the template's own text determines the structure of a document.
//!
//! Every operator (`rewrite`, `operands`) and builtin (`builtins`) gets its arguments through `meter`, which enforces
//! the size and step limits, and preserves how numbers are spelled.

mod builtins;
mod filters;
#[cfg(test)]
mod limit_tests;
mod lines;
mod meter;
mod operands;
mod output;
mod placeholders;
mod rewrite;
mod spelled;
#[cfg(test)]
mod tests;
mod values;

use std::borrow::Cow;
use std::sync::{Arc, Mutex, PoisonError};

use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior};

pub use self::filters::dns_name;
pub(super) use self::placeholders::Placeholders;
pub use self::values::{Values, values_with_hint};
use super::text::decode;
use crate::fault::Fault;

/// One unit pays for a template step, 64 bytes produced or 256 bytes read, so this bounds both time and memory.
const FUEL: u64 = 4_000_000;
const MAX_RECURSION: usize = 100;
/// Enough for the deepest source and calls that the limits allow, whatever the calling thread's stack size.
const STACK: usize = 64 << 20;
/// Bytes charged for each file lookup, on top of the file's size.
const LOOKUP_SIZE: usize = 2048;

const TOO_LARGE: &str = "the template expands past the size limit of 64 MiB";
const NULL_AS_TEXT: &str = "the value is null or left empty, and is neither text nor a number";
const HOW_TO_FILL: &str = "give it a value, such as \"\" for empty text, or a | default(…, true)";

/// Reads an included file, relative to the template's directory. `None` if it does not exist.
pub type IncludeLoader = Arc<dyn Fn(&str) -> Result<Option<Vec<u8>>, String> + Send + Sync>;

/// A template's output, with placeholders instead of values.
pub(super) struct RenderedTemplate {
    pub(super) text: String,
    pub(super) placeholders: Placeholders,
    /// The template line that each line of `text` comes from.
    pub(super) lines: Vec<u32>,
}

pub(super) fn render(
    file: &str,
    source: &str,
    values: &Values,
    loader: IncludeLoader,
) -> Result<RenderedTemplate, Fault> {
    let placeholders = Placeholders::new(source, &values.map);
    let expand = || {
        expand(file, source, values, loader, &placeholders).map_err(|error| to_fault(&error, values.hint_for_undefined))
    };
    let text = stacker::grow(STACK, expand)?;
    Ok(RenderedTemplate { lines: lines::origins(source, &text), text, placeholders })
}

fn expand(
    file: &str,
    source: &str,
    values: &Values,
    loader: IncludeLoader,
    placeholders: &Placeholders,
) -> Result<String, Error> {
    let mut environment = Environment::empty();
    // Matches Jupyter Enterprise Gateway, whose templates also test undefined values with `{% if x %}`.
    let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build()?;
    environment.set_syntax(syntax.clone());
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_debug(true);
    environment.set_fuel(Some(FUEL));
    environment.set_recursion_limit(MAX_RECURSION);
    // Auto-escaping marks the output of macros and blocks as safe, so it stays template text.
    environment.set_auto_escape_callback(|_| AutoEscape::Custom("yaml".into()));
    let writer = placeholders.clone();
    environment.set_formatter(move |out, state, value| Ok(out.write_str(&writer.placeholder_for(state, value)?)?));
    builtins::install(&mut environment, placeholders);
    operands::install(&mut environment, placeholders);

    let mut size = 0;
    let source = rewrite::rewrite(file, source, &syntax, &mut size)?;
    let size = Mutex::new(size);
    environment.set_loader(move |name| {
        let mut size = size.lock().unwrap_or_else(PoisonError::into_inner);
        *size += LOOKUP_SIZE;
        meter::check_size(*size)?;
        let refuse = |why: String| invalid(format!("{name:?} cannot be read: {why}"));
        let Some(bytes) = loader(name).map_err(refuse)? else { return Ok(None) };
        let source = decode(&bytes).map_err(|fault| refuse(fault.message))?;
        rewrite::rewrite(name, &source, &syntax, &mut size).map(Some)
    });
    let text = environment.render_named_str(file, &source, values.to_jinja())?;
    meter::check_size(text.len()).map(|()| text)
}

fn invalid(why: impl Into<Cow<'static, str>>) -> Error {
    Error::new(ErrorKind::InvalidOperation, why)
}

/// Avoids MiniJinja's detailed error format, which prints values that may be secret.
fn to_fault(error: &Error, hint_for_undefined: &str) -> Fault {
    let chain: Vec<&Error> =
        std::iter::successors(Some(error), |error| std::error::Error::source(*error)?.downcast_ref()).collect();
    let error = chain.last().copied().unwrap_or(error);
    let smaller = "make its values smaller or its loops shorter, or split it into several files";
    let fault = match (error.kind(), error.detail()) {
        (ErrorKind::UndefinedError, detail) => {
            let spot = error.template_source().zip(error.range()).and_then(|(source, range)| source.get(range));
            let named = spot.map(|spot| format!("{} is undefined", operands::without_calls(spot).trim()));
            // MiniJinja abbreviates the inserted operand calls as "(...)".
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
