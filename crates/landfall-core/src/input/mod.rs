//! Parses YAML, JSON and templates into objects as kubectl would, and keeps their line numbers.

mod duplicate_keys;
mod emit;
mod json;
mod limits;
mod lines;
mod manifest;
mod scalar;
mod template;
#[cfg(test)]
mod tests;
mod text;
mod yaml;

use std::sync::Arc;

use serde_json::Value;

pub use self::emit::to_yaml;
pub(crate) use self::json::JsonSize;
pub use self::json::check_json;
use self::limits::Budget;
pub use self::limits::MAX_BYTES;
pub(crate) use self::limits::MAX_DEPTH;
use self::lines::DocumentLines;
pub use self::manifest::Manifest;
use self::scalar::Scalars;
pub use self::template::{IncludeLoader, Values, dns_name, values_with_hint};
pub use self::text::decode;
pub(crate) use self::text::{is_lookalike_space, lookalike_space_fault};
use crate::fault::Fault;
use crate::field::Field;
use crate::object::Object;

const LIST_KEYS: [&str; 4] = ["apiVersion", "kind", "metadata", "items"];

/// One YAML document or JSON value.
struct Document {
    value: Value,
    lines: DocumentLines,
}

/// Collects the objects of one operation, and the faults of all its files.
#[derive(Default)]
pub struct Reader {
    budget: Budget,
    manifests: Vec<Manifest>,
    faults: Vec<Fault>,
    scalars: Scalars,
}

impl Reader {
    /// `file` is only the name to show in faults.
    pub fn read(&mut self, file: &str, bytes: &[u8]) {
        if self.is_past_a_limit() {
            return;
        }
        let file: Arc<str> = file.into();
        let text = match self.budget.take_input(bytes.len()).and_then(|()| text::decode(bytes)) {
            Ok(text) => text,
            Err(fault) => return self.faults.push(fault.in_file(&*file)),
        };
        match json::documents(&text, Scalars::Typed, &mut self.budget) {
            Some(documents) => documents.into_iter().for_each(|document| self.add(&file, document)),
            None => self.add_yaml(&file, &text, None),
        }
    }

    /// Reads what Helm has rendered from one template. A hook with a `generateName` gets `suffix` after it.
    pub(crate) fn read_rendered(&mut self, template: &str, text: &str, suffix: &str) {
        self.scalars = Scalars::OfAChart;
        let file: Arc<str> = format!("{template} (rendered)").into();
        if let Err(fault) = self.budget.take_input(text.len()) {
            return self.add(&file, Err(fault));
        }
        for (first_line, chunk) in yaml::split(text) {
            let documents = yaml::parse(chunk, first_line, None, self.scalars, &mut self.budget);
            for mut document in documents.map_err(|fault| self.add(&file, Err(fault))).unwrap_or_default() {
                let metadata = Field(&document.value).key("metadata");
                if let Some(prefix) = metadata.key("generateName").nonempty().filter(|_| !metadata.key("name").exists())
                {
                    document.value["metadata"]["name"] = format!("{prefix}{suffix}").into();
                }
                self.add(&file, Ok(document));
            }
        }
    }

    pub fn read_template(&mut self, file: &str, bytes: &[u8], values: &Values, loader: IncludeLoader) {
        if self.is_past_a_limit() {
            return;
        }
        let rendered = self.budget.take_input(bytes.len()).and_then(|()| {
            let rendered = template::render(file, &text::decode(bytes)?, values, loader)?;
            self.budget.take_expansion(rendered.text.len()).map(|()| rendered)
        });
        match rendered {
            Ok(rendered) => self.add_yaml(&file.into(), &rendered.text, Some(&rendered)),
            Err(fault) if fault.file.is_some() => self.faults.push(fault),
            Err(fault) => self.faults.push(fault.in_file(file)),
        }
    }

    fn add_yaml(&mut self, file: &Arc<str>, text: &str, template: Option<&template::RenderedTemplate>) {
        for (first_line, chunk) in yaml::split(text) {
            if self.is_past_a_limit() {
                return;
            }
            match yaml::parse(chunk, first_line, template, self.scalars, &mut self.budget) {
                Ok(documents) => documents.into_iter().for_each(|document| self.add(file, Ok(document))),
                Err(fault) => self.add(file, Err(fault)),
            }
        }
    }

    /// Records a fault that the caller found, such as a file that cannot be opened.
    pub fn report(&mut self, fault: Fault) {
        self.faults.push(fault);
    }

    /// If so, further input is ignored.
    pub fn is_past_a_limit(&self) -> bool {
        self.budget.is_spent()
    }

    pub fn finish(mut self) -> (Vec<Manifest>, Vec<Fault>) {
        if self.is_past_a_limit() {
            self.manifests.clear();
        } else if self.manifests.is_empty() && self.faults.is_empty() && self.scalars != Scalars::OfAChart {
            let hint = "check that the files, or the command that feeds standard input, produce a manifest";
            self.faults.push(Fault::new("the input is empty: it holds no objects").with_hint(hint));
        }
        (self.manifests, self.faults)
    }

    fn add(&mut self, file: &Arc<str>, document: Result<Document, Fault>) {
        if self.is_past_a_limit() && document.is_ok() {
            return;
        }
        let Document { value, lines } = match document {
            Ok(document) => document,
            Err(fault) => return self.reject_document(fault.in_file(&**file)),
        };
        let line = lines.line;
        let outcome = match value {
            Value::Null => Ok(()),
            Value::Object(_) if is_list(Field(&value)) => return self.add_items(file, Object::new(value), lines),
            Value::Object(_) => {
                self.budget.take_object().map(|()| self.add_object(Manifest::new(Object::new(value), file, lines)))
            }
            _ => Err(Fault::new("this document is not a Kubernetes object")
                .with_hint("an object is a map with apiVersion, kind and metadata; put --- between objects")),
        };
        if let Err(fault) = outcome {
            self.reject_document(fault.in_file(&**file).on_line(line));
        }
    }

    /// A rejected document counts towards the object limit, which bounds the number of faults.
    fn reject_document(&mut self, fault: Fault) {
        if !self.is_past_a_limit() {
            self.faults.extend(self.budget.take_object().err());
        }
        self.faults.push(fault);
    }

    fn add_items(&mut self, file: &Arc<str>, mut list: Object, lines: DocumentLines) {
        // Allow the key prefixes that Docker Compose and GitLab CI files use for YAML anchors.
        let is_stray = |key: &&str| !LIST_KEYS.contains(key) && !key.starts_with("x-") && !key.starts_with(['.', '_']);
        let stray = list.root().entries().map(|(key, _)| key).find(is_stray).map(str::to_owned);
        if let Some(key) = stray {
            let fault = Manifest::new(list, file, lines).fault(&key, "is not a field of a List, and would be dropped");
            return self.reject_document(fault.with_hint("indent it under its item, or remove it"));
        }
        let Some(Value::Array(items)) = list.remove(&["items"]) else { return };
        let item_kind = list.kind().strip_suffix("List").unwrap_or_default();
        for (mut value, lines) in items.into_iter().zip(lines.into_lines().into_items("items")) {
            // Items of a typed list, such as a PodList, omit their kind.
            if value.is_object() && value.get("kind").is_none() && !item_kind.is_empty() {
                value["kind"] = item_kind.into();
                value["apiVersion"] = list.api_version().into();
            }
            self.add(file, Ok(Document { value, lines: lines.into() }));
        }
    }

    fn add_object(&mut self, manifest: Manifest) {
        match manifest.naming_faults() {
            faults if faults.is_empty() => self.manifests.push(manifest),
            faults => self.faults.extend(faults),
        }
    }
}

/// All non-empty documents of a YAML or JSON file. They need not be Kubernetes objects.
pub fn read_documents(file: &str, bytes: &[u8]) -> Result<Vec<Manifest>, Fault> {
    let documents = parse_documents(bytes, Scalars::Typed, &mut Budget::default());
    let (documents, file) = (documents.map_err(|fault| fault.in_file(file))?.into_iter(), file.into());
    Ok(documents.map(|Document { value, lines }| Manifest::new(Object::new(value), &file, lines)).collect())
}

fn parse_documents(bytes: &[u8], scalars: Scalars, budget: &mut Budget) -> Result<Vec<Document>, Fault> {
    budget.take_input(bytes.len())?;
    let text = text::decode(bytes)?;
    let mut documents: Vec<Document> = match json::documents(&text, scalars, budget) {
        Some(documents) => documents.into_iter().collect::<Result<_, _>>()?,
        None => {
            let chunks = yaml::split(&text).map(|(line, chunk)| yaml::parse(chunk, line, None, scalars, budget));
            chunks.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect()
        }
    };
    documents.retain(|document| !document.value.is_null());
    Ok(documents)
}

fn is_list(value: Field<'_>) -> bool {
    let has_items = value.0.get("items").is_some_and(|items| items.is_array() || items.is_null());
    // A custom kind may be called `AllowList`, but it has a name.
    let kind = value.key("kind").text();
    has_items && (kind == "List" || kind.ends_with("List") && !value.at("metadata.name").exists())
}
