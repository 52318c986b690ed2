//! Parses YAML as kubectl does.
//!
//! Values are built from parser events because no serde library matches kubectl on octals, booleans, merge keys and
//! duplicate keys, or keeps line numbers. No error quotes the source, which may be a Secret.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, Tag};
use serde_json::{Map, Value};

use super::limits::{Budget, MAX_DEPTH, NODE_SIZE, too_deep};
use super::lines::Lines;
use super::scalar::{self, Scalar, Scalars};
use super::template::{Placeholders, RenderedTemplate};
use super::text::{is_lookalike_space, lookalike_space_fault};
use super::{Document, duplicate_keys};
use crate::fault::Fault;
use crate::secrets;

/// Splits a file at `---` lines, so that one invalid document does not hide the faults of the next.
pub(super) fn split(text: &str) -> impl Iterator<Item = (u32, &str)> {
    let mut chunks = Vec::new();
    let (mut start, mut first_line, mut offset) = (0, 1, 0);
    for (number, line) in (1..).zip(text.split_inclusive('\n')) {
        // Files that were joined with `cat` keep their byte order marks.
        let rest = line.trim_start_matches('\u{feff}').strip_prefix("---");
        if let Some(rest) = rest.filter(|rest| rest.is_empty() || rest.starts_with([' ', '\t', '\r', '\n', '#'])) {
            chunks.push((first_line, &text[start..offset]));
            (start, first_line) = (offset + line.len() - rest.trim_start_matches([' ', '\t']).len(), number);
        }
        offset += line.len();
    }
    chunks.push((first_line, &text[start..]));
    chunks.into_iter().filter(|(_, chunk)| !is_only_directives(chunk))
}

fn is_only_directives(chunk: &str) -> bool {
    chunk.lines().all(|line| line.starts_with('%') || line.trim().is_empty() || line.trim_start().starts_with('#'))
}

/// Parses one chunk from [`split`].
pub(super) fn parse(
    text: &str,
    first_line: u32,
    template: Option<&RenderedTemplate>,
    scalars: Scalars,
    budget: &mut Budget,
) -> Result<Vec<Document>, Fault> {
    let line_of = |line: usize| {
        let line = first_line.saturating_add(u32::try_from(line).unwrap_or(u32::MAX)) - 1;
        template
            .and_then(|template| template.lines.get(line.checked_sub(1)? as usize).or(template.lines.last()))
            .copied()
            .unwrap_or(line)
    };
    let mut builder =
        Builder { placeholders: template.map(|template| template.placeholders.clone()), scalars, ..Builder::default() };
    for event in Parser::new_from_str(text) {
        let (event, span) =
            event.map_err(|error| syntax_fault(&error, text).on_line(line_of(error.marker().line())))?;
        builder.take(event, line_of(span.start.line()), budget)?;
    }
    if let Some(line) = builder.empty_anchors.values().min().filter(|_| scalars != Scalars::OfAChart) {
        let fault = Fault::new("a value that starts with & is an anchor, and would be empty").on_line(*line);
        return Err(fault.with_hint("put the value in quotes"));
    }
    let document =
        |node: &Rc<Node>| expand(node, "", scalars).map(|(value, lines)| Document { value, lines: lines.into() });
    let documents = builder.documents.iter().map(document).collect::<Result<_, _>>()?;
    if builder.ends_in_a_separator && scalars != Scalars::OfAChart && text.trim_end().ends_with("---") {
        let fault =
            Fault::new("the document's last value ends in ---").on_line(line_of(text.trim_end().lines().count()));
        return Err(
            fault.with_hint("put --- at the start of a line of its own; if it is part of the value, use quotes")
        );
    }
    Ok(documents)
}

/// This happens when `---` is indented, or is appended to a file without a final newline.
fn ends_in_a_separator(text: &str, style: ScalarStyle) -> bool {
    text.trim_end().strip_suffix("---").is_some_and(|rest| match style {
        ScalarStyle::Plain { .. } => !rest.ends_with('-'),
        _ => rest.ends_with(char::is_alphanumeric),
    })
}

/// Finds a lookalike space where YAML needs a real one. It would become part of a key or value.
fn misplaced_space(text: &str) -> Option<char> {
    let is_misplaced = |(at, space): &(usize, &str)| {
        let (before, after) = (&text[..*at], &text[at + space.len()..]);
        matches!(before, "" | "-") || before.ends_with(':') || after.is_empty() || after.starts_with('#')
    };
    (!text.is_ascii()).then(|| text.match_indices(is_lookalike_space).find(is_misplaced)?.1.chars().next())?
}

fn syntax_fault(error: &ScanError, text: &str) -> Fault {
    if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
        return too_deep(1);
    }
    let line = text.lines().nth(error.marker().line().saturating_sub(1)).unwrap_or_default();
    let fault = Fault::new(format!("this is not valid YAML: {} (column {})", error.info(), error.marker().col() + 1));
    if line.trim_start_matches(' ').starts_with('\t') {
        fault.with_hint("indent with spaces, not tabs")
    } else if text.contains('\u{a0}') {
        fault.with_hint(
            "the document holds a non-breaking space, as text copied from a web page may: type it as a space",
        )
    } else if line.starts_with("```") {
        fault.with_hint("remove the Markdown fence around the document")
    } else if text.lines().any(|line| line.trim_start().starts_with("//")) {
        fault.with_hint("neither JSON nor YAML has // comments")
    } else if line.contains("{{") {
        fault.with_hint("this looks like a template: a template's file name must end in .j2")
    } else {
        fault.with_hint("check the indentation, quotes and brackets on this line and those before it")
    }
}

/// Aliases share their target, so that the expanded size is known before expanding.
struct Node {
    line: u32,
    size: usize,
    depth: usize,
    shape: Shape,
}

enum Shape {
    Scalar(Value),
    MergeKey,
    Alias(Rc<Node>),
    List(Vec<Rc<Node>>),
    /// Alternating keys and values.
    Map(Vec<Rc<Node>>),
}

struct OpenCollection {
    line: u32,
    anchor: usize,
    is_map: bool,
    children: Vec<Rc<Node>>,
}

#[derive(Default)]
struct Builder {
    open: Vec<OpenCollection>,
    anchors: HashMap<usize, Rc<Node>>,
    documents: Vec<Rc<Node>>,
    placeholders: Option<Placeholders>,
    scalars: Scalars,
    ends_in_a_separator: bool,
    /// The lines of anchors that have no value and that no alias has used yet.
    empty_anchors: HashMap<usize, u32>,
}

impl Builder {
    fn take(&mut self, event: Event<'_>, line: u32, budget: &mut Budget) -> Result<(), Fault> {
        if matches!(event, Event::Scalar { .. } | Event::SequenceStart { .. } | Event::MappingStart { .. }) {
            budget.take_values(1).map_err(|fault| fault.on_line(line))?;
        }
        let is_map = matches!(event, Event::MappingStart { .. });
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                self.ends_in_a_separator = ends_in_a_separator(&value, style);
                if anchor_id != 0 && matches!(style, ScalarStyle::Plain { .. }) && matches!(&*value, "" | "~") {
                    self.empty_anchors.insert(anchor_id, line);
                }
                let (shape, size) =
                    self.scalar(&value, style, tag.as_deref(), budget).map_err(|fault| fault.on_line(line))?;
                self.add(Node { line, size: NODE_SIZE + size, depth: 0, shape }, anchor_id);
            }
            Event::Alias { anchor_id, .. } => {
                self.empty_anchors.remove(&anchor_id);
                let itself = || Fault::new("this alias refers to a value that contains it").on_line(line);
                let target = self.anchors.get(&anchor_id).ok_or_else(itself)?.clone();
                if self.open.len() + target.depth > MAX_DEPTH {
                    return Err(too_deep(line));
                }
                budget.take_expansion(target.size).map_err(|fault| fault.on_line(line))?;
                self.add(Node { line, size: target.size, depth: target.depth, shape: Shape::Alias(target) }, 0);
            }
            Event::SequenceStart { .. } | Event::MappingStart { .. } if self.open.len() >= MAX_DEPTH => {
                return Err(too_deep(line));
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                self.open.push(OpenCollection { line, anchor: anchor_id, is_map, children: Vec::new() });
            }
            Event::SequenceEnd { .. } => self.close(Shape::List),
            Event::MappingEnd { .. } => self.close(Shape::Map),
            _ => {}
        }
        Ok(())
    }

    /// A template value keeps its type only if it is the whole unquoted scalar. An explicit tag overrides that.
    fn scalar(
        &self,
        text: &str,
        style: ScalarStyle,
        tag: Option<&Tag>,
        budget: &mut Budget,
    ) -> Result<(Shape, usize), Fault> {
        let is_plain = matches!(style, ScalarStyle::Plain { .. });
        if let Some(space) = misplaced_space(text).filter(|_| is_plain && self.scalars != Scalars::OfAChart) {
            return Err(
                lookalike_space_fault(space).with_hint("retype the line; if it is part of the text, use quotes")
            );
        }
        let is_dropped =
            |tag: &&Tag| self.scalars == Scalars::OfAChart && tag.suffix_in_namespace("tag:yaml.org,2002:").is_none();
        if tag.filter(is_dropped).is_some() {
            return Ok((Shape::Scalar(text.into()), text.len()));
        }
        let is_key = self.open.last().is_some_and(|open| open.is_map && open.children.len().is_multiple_of(2));
        let read = |text: &str| {
            let shape = match scalar_shape(text, style, tag)? {
                // kubectl would turn the key `on` into `true`, and `010` into `8`.
                Shape::Scalar(value) if is_key && tag.is_none() && !value.is_null() => Shape::Scalar(text.into()),
                Shape::Scalar(value) => Shape::Scalar(self.scalars.read(value, text)?),
                shape => shape,
            };
            Ok((shape, text.len()))
        };
        let Some(placeholders) = &self.placeholders else { return read(text) };
        let (shape, size) = match (tag.is_none() && is_plain && !is_key).then(|| placeholders.typed(text)).flatten() {
            Some(typed) => typed.map(|(value, size)| (Shape::Scalar(value), size))?,
            None => match placeholders.fill(text)? {
                Some(filled) if tag.is_some() => read(&filled)?,
                Some(filled) => (Shape::Scalar(filled.as_str().into()), filled.len()),
                None => return read(text),
            },
        };
        budget.take_expansion(size).map(|()| (shape, size))
    }

    fn close(&mut self, shape: fn(Vec<Rc<Node>>) -> Shape) {
        let Some(OpenCollection { line, anchor, children, .. }) = self.open.pop() else { return };
        let size = children.iter().fold(NODE_SIZE, |size, child| size.saturating_add(child.size));
        let depth = 1 + children.iter().map(|child| child.depth).max().unwrap_or(0);
        self.add(Node { line, size, depth, shape: shape(children) }, anchor);
    }

    fn add(&mut self, node: Node, anchor: usize) {
        let node = Rc::new(node);
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        self.open.last_mut().map_or(&mut self.documents, |parent| &mut parent.children).push(node);
    }
}

fn scalar_shape(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Shape, Fault> {
    let standard_tag = tag.and_then(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:"));
    let meaning = match (standard_tag.as_deref(), scalar::resolve(text)) {
        (None, _) if tag.is_some_and(|tag| !matches!(tag.to_string().as_str(), "!" | "!!")) => {
            let fault = Fault::new("a value that starts with ! is a tag, which would be dropped");
            return Err(fault.with_hint("put the value in quotes, or remove the tag"));
        }
        (None, _) if tag.is_some() || !matches!(style, ScalarStyle::Plain { .. }) => Scalar::Text,
        (None | Some("merge"), _) if text == "<<" => return Ok(Shape::MergeKey),
        (None, meaning)
        | (Some("null"), meaning @ Scalar::Null)
        | (Some("bool"), meaning @ Scalar::Bool(_))
        | (Some("int" | "float"), meaning @ Scalar::Int(_))
        | (Some("float"), meaning @ Scalar::Float(_)) => meaning,
        (Some(name @ ("null" | "bool" | "int" | "float")), _) => {
            return Err(Fault::new(format!("this value does not fit its tag !!{name}")));
        }
        (Some("binary"), _) => {
            let bytes = secrets::decode(text).ok_or_else(|| Fault::new("this !!binary value is not base64"))?;
            let not_text =
                |_| Fault::new("this !!binary value is not UTF-8").with_hint("remove the tag, to keep it as base64");
            return Ok(Shape::Scalar(String::from_utf8(bytes).map_err(not_text)?.into()));
        }
        (Some(_), _) => Scalar::Text,
    };
    Ok(Shape::Scalar(match meaning {
        Scalar::Null => Value::Null,
        Scalar::Bool(flag) => flag.into(),
        Scalar::Int(number) => number.into(),
        Scalar::Float(float) => scalar::number(float).ok_or_else(|| {
            Fault::new("the Kubernetes API has no infinite or not-a-number values").with_hint("put it in quotes")
        })?,
        Scalar::Text => text.into(),
    }))
}

/// `name` is the node's key in its parent map.
fn expand(node: &Node, name: &str, scalars: Scalars) -> Result<(Value, Lines), Fault> {
    let mut lines = Lines::leaf(node.line);
    let value = match &node.shape {
        Shape::Scalar(value) => value.clone(),
        Shape::MergeKey => "<<".into(),
        Shape::Alias(target) => expand(target, name, scalars)?.0,
        Shape::List(items) => {
            let mut values = Vec::with_capacity(items.len());
            lines.children.reserve_exact(items.len());
            for (index, item) in items.iter().enumerate() {
                let (value, item_lines) = expand(item, "", scalars)
                    .map_err(|fault| duplicate_keys::prefix_path(&format!("[{index}]"), fault))?;
                values.push(value);
                lines.children.push((Box::default(), item_lines));
            }
            Value::Array(values)
        }
        Shape::Map(children) => Value::Object(expand_map(children, name, &mut lines, scalars)?),
    };
    Ok((value, lines))
}

/// The later entry wins, whether it comes from a merge key or is a harmless duplicate.
fn expand_map(
    children: &[Rc<Node>],
    parent: &str,
    lines: &mut Lines,
    scalars: Scalars,
) -> Result<Map<String, Value>, Fault> {
    let (mut map, mut merged) = (Map::new(), HashSet::new());
    lines.children.reserve_exact(children.len() / 2);
    for [key, value] in children.as_chunks::<2>().0 {
        if matches!(key.shape, Shape::MergeKey) {
            let value = expand(value, parent, scalars)?.0;
            let sources = if let Value::Array(sources) = value { sources } else { vec![value] };
            for source in sources.into_iter().rev() {
                let Value::Object(entries) = source else {
                    return Err(Fault::new("<< merges a map or a list of maps, and this is neither").on_line(key.line));
                };
                lines.children.extend(entries.keys().map(|name| (name.as_str().into(), Lines::leaf(key.line))));
                merged.extend(entries.keys().cloned());
                map.extend(entries);
            }
        } else {
            let name = key_text(key)?;
            let (value, value_lines) =
                expand(value, &name, scalars).map_err(|fault| duplicate_keys::prefix_path(&name, fault))?;
            let is_merged = !merged.is_empty() && merged.remove(&name);
            if !is_merged
                && scalars != Scalars::OfAChart
                && map.get(&name).is_some_and(|earlier| !duplicate_keys::is_harmless(parent, &name, earlier, &value))
            {
                let earlier = lines.children.iter().rfind(|(known, _)| **known == *name);
                let hint = duplicate_keys::yaml_hint(&name, earlier.map_or(key.line, |(_, lines)| lines.line));
                return Err(duplicate_keys::fault(&name, key.line).with_hint(hint));
            }
            lines.children.push((name.as_str().into(), Lines { line: key.line, ..value_lines }));
            map.insert(name, value);
        }
    }
    Ok(map)
}

fn key_text(key: &Node) -> Result<String, Fault> {
    match expand(key, "", Scalars::Typed)?.0 {
        Value::String(text) => Ok(text),
        scalar @ (Value::Bool(_) | Value::Number(_)) => Ok(scalar.to_string()),
        Value::Null => Err(Fault::new("a key is empty or null").with_hint("put the key in quotes").on_line(key.line)),
        _ => Err(Fault::new("a map or a list is used as a key")
            .with_hint(
                "if this is a {{ placeholder }}, the file's name must end in .j2; if it is text, put it in quotes",
            )
            .on_line(key.line)),
    }
}
