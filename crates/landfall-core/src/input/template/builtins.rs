//! Every filter, test, function and method that a template can call. All go through [`call`], which meters their
//! arguments. The environment starts empty, so nothing bypasses it.

use std::collections::BTreeMap;

use minijinja::value::{Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, State, Value, filters as jinja, functions, tests};

use super::meter::View::{self, Container, Filled, Markup, Ordered, Scalar, Text, Top, Typed, Whole};
use super::meter::{Meter, charge_reading, check_defined, check_size, materialize};
use super::placeholders::Placeholders;
use super::spelled::Spelled;
use super::{NULL_AS_TEXT, filters, invalid};
use crate::input::limits::NODE_SIZE;

/// The fuel for a call, on top of its arguments.
const CALL_COST: u64 = 2;
/// The filters that accept an undefined value.
const TAKE_UNDEFINED: [&str; 7] = ["default", "d", "length", "count", "safe", "e", "escape"];

/// Space-separated names, the views of the first and the remaining arguments, and the function.
pub(super) struct Builtin(pub(super) &'static str, pub(super) [View; 2], pub(super) Value);

macro_rules! table {
    ($($views:expr => { $($names:literal: $function:expr),* $(,)? })*) => {
        vec![$($(Builtin($names, $views, Value::from_function($function)),)*)*]
    };
}
pub(super) use table;

pub(super) fn filters(placeholders: &Placeholders) -> Vec<Builtin> {
    let mut all = table! {
        [Top, Top] => { "default d": jinja::default }
        [Container, Typed] => {
            "length count": jinja::length, "first": jinja::first, "last": jinja::last, "attr": jinja::attr,
        }
        [Whole, Whole] => {
            "list": jinja::list, "items": jinja::items, "batch": jinja::batch, "slice": jinja::slice,
            "map": jinja::map, "select": jinja::select, "reject": jinja::reject, "selectattr": jinja::selectattr,
            "rejectattr": jinja::rejectattr, "chain": chain, "zip": jinja::zip, "pprint": jinja::pprint,
        }
        [Filled, Whole] => { "reverse": jinja::reverse }
        [Ordered, Ordered] => {
            "sort": jinja::sort, "dictsort": jinja::dictsort, "min": jinja::min, "max": jinja::max,
            "unique": jinja::unique, "groupby": jinja::groupby,
        }
        [Typed, Typed] => {
            "int": jinja::int, "float": jinja::float, "abs": jinja::abs, "round": jinja::round, "sum": jinja::sum,
        }
        [Text, Typed] => {
            "lower": jinja::lower, "upper": jinja::upper, "title": jinja::title, "capitalize": jinja::capitalize,
            "split": jinja::split, "urlencode": jinja::urlencode, "truncate": minijinja_contrib::filters::truncate,
        }
        [Text, Text] => { "replace": jinja::replace, "join": jinja::join }
        [Markup, Typed] => { "trim": jinja::trim, "string": jinja::string, "lines": jinja::lines }
        [Markup, Markup] => { "format": jinja::format }
    };
    all.extend(filters::custom(placeholders));
    all
}

pub(super) fn tests() -> Vec<Builtin> {
    table! {
        [Scalar, Scalar] => {
            "undefined": tests::is_undefined, "defined": tests::is_defined, "none": tests::is_none,
            "safe escaped": tests::is_safe, "boolean": tests::is_boolean, "number": tests::is_number,
            "integer int": tests::is_integer, "float": tests::is_float, "string": tests::is_string,
            "sequence": tests::is_sequence, "iterable": tests::is_iterable, "mapping": tests::is_mapping,
            "true": tests::is_true, "false": tests::is_false, "sameas": tests::is_sameas,
        }
        [Typed, Typed] => {
            "odd": tests::is_odd, "even": tests::is_even, "divisibleby": is_divisible, "in": tests::is_in,
            "eq equalto ==": tests::is_eq, "ne !=": tests::is_ne, "lt lessthan <": tests::is_lt, "le <=": tests::is_le,
            "gt greaterthan >": tests::is_gt, "ge >=": tests::is_ge, "filter": tests::is_filter,
            "test": tests::is_test, "lower": tests::is_lower, "upper": tests::is_upper,
        }
        [Text, Text] => { "startingwith": tests::is_startingwith, "endingwith": tests::is_endingwith }
    }
}

pub(super) fn functions() -> Vec<Builtin> {
    table! {
        [Typed, Typed] => { "range": functions::range }
        [Whole, Whole] => { "dict": functions::dict, "namespace": functions::namespace }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Filter,
    Test,
    Function,
}

pub(super) fn install(environment: &mut Environment<'_>, placeholders: &Placeholders) {
    for (kind, table) in [(Kind::Filter, filters(placeholders)), (Kind::Test, tests()), (Kind::Function, functions())] {
        for Builtin(names, views, function) in table {
            for name in names.split(' ') {
                let (placeholders, function) = (placeholders.clone(), function.clone());
                let metered = move |state: &mut State<'_, '_>, arguments: Rest<ValueOrKwargs>| {
                    if kind == Kind::Filter && !TAKE_UNDEFINED.contains(&name) {
                        arguments.iter().take(1).try_for_each(|subject| check_defined(state, subject))?;
                    }
                    let name = if kind == Kind::Test { "" } else { name };
                    call(state, &placeholders, name, views, &arguments.into_values(), &|state, all| {
                        function.call(state, all)
                    })
                };
                match kind {
                    Kind::Filter => environment.add_filter(name, metered),
                    Kind::Test => environment.add_test(name, metered),
                    Kind::Function => environment.add_function(name, metered),
                }
            }
        }
    }
    let placeholders = placeholders.clone();
    environment.set_unknown_method_callback(move |state, subject, name, arguments| {
        let views = match (subject.kind(), name) {
            (ValueKind::String, "format" | "join" | "replace" | "startswith" | "endswith") => [Text, Text],
            (ValueKind::String | ValueKind::Seq, _) => [Typed, Typed],
            (_, "get" | "keys" | "values" | "items") => [Top, Whole],
            // It may be a macro in a module or map, which MiniJinja tries next.
            _ => return Err(minijinja::ErrorKind::UnknownMethod.into()),
        };
        let arguments = [std::slice::from_ref(subject), arguments].concat();
        call(state, &placeholders, if name == "format" { ".format" } else { name }, views, &arguments, &|state, all| {
            minijinja_contrib::pycompat::unknown_method_callback(state, &all[0], name, &all[1..])
        })
    });
}

type Function<'a> = dyn Fn(&mut State<'_, '_>, &[Value]) -> Result<Value, Error> + 'a;

fn call(
    state: &mut State<'_, '_>,
    placeholders: &Placeholders,
    name: &str,
    views: [View; 2],
    given: &[Value],
    function: &Function<'_>,
) -> Result<Value, Error> {
    state.consume_fuel(CALL_COST)?;
    if matches!((name, given), ("int" | "float", [only]) if only.is_none()) {
        return Err(invalid(NULL_AS_TEXT));
    }
    let mut meters = [Meter::new(placeholders), Meter::new(placeholders)];
    let read = |state: &State<'_, '_>, meters: &mut [Meter<'_>; 2], views: [View; 2]| {
        let one =
            |(index, value): (usize, &Value)| meters[index.min(1)].read(state, value.clone(), views[index.min(1)]);
        given.iter().enumerate().map(one).collect::<Result<Vec<_>, _>>()
    };
    let is_ordering = views[0] == Ordered;
    let mut arguments = read(state, &mut meters, if is_ordering { [Whole, Whole] } else { views })?;
    if is_ordering && meters[0].has_spellings {
        arguments = read(state, &mut meters, [Ordered, Whole])?;
    }
    charge_superlinear(state, name, is_ordering, &arguments, &meters)?;
    let result = match function(state, &arguments) {
        // With only one spelled argument, the format field that failed must be the one that needs a number.
        Err(_) if name.ends_with("format") && given.iter().filter(|value| is_spelled(value)).count() == 1 => {
            let typed = given.iter().zip(arguments).map(|(given, read)| match given.downcast_object_ref::<Spelled>() {
                Some(spelled) => spelled.value.clone(),
                None if given.kind() == ValueKind::Bool => given.clone(),
                None => read,
            });
            function(state, &typed.collect::<Vec<_>>())
        }
        result => result,
    };
    meters.iter().try_for_each(Meter::check_no_null_was_written)?;
    materialize(state, result?)
}

fn is_spelled(value: &Value) -> bool {
    value.kind() == ValueKind::Bool || value.downcast_object_ref::<Spelled>().is_some()
}

/// Charges for time, and checks memory, where they grow faster than the arguments' total size.
fn charge_superlinear(
    state: &State<'_, '_>,
    name: &str,
    is_ordering: bool,
    arguments: &[Value],
    [first, rest]: &[Meter<'_>; 2],
) -> Result<(), Error> {
    let Some(subject) = arguments.first().filter(|_| first.size > 0) else { return Ok(()) };
    let text = subject.as_str().unwrap_or_default();
    let second = arguments.get(1).and_then(Value::as_str);
    let items = subject.len().unwrap_or_default();
    let count = |is_counted: fn(char) -> bool| text.matches(is_counted).count();
    let (time, memory) = match name {
        // Each comparison may copy the longest text, and each item gets a key for each attribute.
        _ if is_ordering => {
            let time = first.size * 8 + items * (first.longest_text + rest.size * 8);
            (time, (first.size + items * NODE_SIZE).saturating_mul(attribute_commas(&arguments[1..])))
        }
        "trim" | "strip" | "lstrip" | "rstrip" => (text.len() * rest.longest_text / 4, 0),
        "split" => (0, NODE_SIZE * second.map_or_else(|| count(char::is_whitespace), |by| text.matches(by).count())),
        "lines" | "splitlines" => (0, NODE_SIZE * count(|c| c == '\n')),
        "format" => (0, count(|c| c == '%') * rest.size),
        ".format" => (0, (count(|c| c == '{') * rest.size).saturating_add(widths(text))),
        "pprint" => (first.size * first.depth * first.depth, first.size * first.depth / 4),
        "sum" if starts_from_a_sequence(arguments) => (items * (first.size + rest.size), 0),
        "chain" | "zip" => ((first.size + rest.size).saturating_mul(arguments.len()), 0),
        // An argument, such as an attribute name, may be read once per item.
        "map" | "select" | "reject" | "selectattr" | "rejectattr" | "sum" | "join" => {
            (items * (rest.longest_text + arguments.len() * NODE_SIZE), 0)
        }
        _ => (0, 0),
    };
    check_size(memory).and_then(|()| charge_reading(state, time))
}

fn kwarg(arguments: &[Value], name: &str) -> Option<Value> {
    arguments.last().filter(|last| last.is_kwargs())?.get_attr(name).ok().filter(|value| !value.is_undefined())
}

fn attribute_commas(arguments: &[Value]) -> usize {
    kwarg(arguments, "attribute").and_then(|names| Some(names.as_str()?.matches(',').count())).unwrap_or_default()
}

fn starts_from_a_sequence(arguments: &[Value]) -> bool {
    let start = kwarg(arguments, "start").or_else(|| arguments.get(2).filter(|start| !start.is_kwargs()).cloned());
    start.is_some_and(|start| !start.is_number())
}

/// The sum of the widths and precisions in fields like `{:>8.2}`. MiniJinja checks those of `%8.2f` itself.
fn widths(pattern: &str) -> usize {
    let specifications =
        pattern.split('{').skip(1).filter_map(|field| Some(field.split('}').next()?.split_once(':')?.1));
    let numbers = specifications.flat_map(|it| it.split(|c: char| !c.is_ascii_digit()));
    numbers
        .filter(|digits| !digits.is_empty())
        .fold(0, |sum, digits| sum.saturating_add(digits.parse().unwrap_or(usize::MAX)))
}

/// MiniJinja's `chain` only refers to its arguments, so nested chains could double in size for free.
fn chain(state: &State<'_, '_>, first: Value, others: Rest<Value>) -> Result<Value, Error> {
    let chained = jinja::chain(state, first, others)?;
    match chained.as_object().and_then(|object| object.try_iter_pairs()).filter(|_| chained.kind() == ValueKind::Map) {
        Some(pairs) => Ok(Value::from_object(pairs.collect::<BTreeMap<_, _>>())),
        None => jinja::list(state, chained),
    }
}

fn is_divisible(number: &Value, divisor: &Value) -> Result<bool, Error> {
    if divisor.is_true() { Ok(tests::is_divisibleby(number, divisor)) } else { Err(invalid("division by zero")) }
}
