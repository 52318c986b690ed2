//! An input object and its source location.

use std::sync::Arc;

use serde_json::Value;

use super::lines::{DocumentLines, first_step};
use crate::fault::Fault;
use crate::field::Field;
use crate::object::{Object, ObjectRef};

/// An object, with the line of each field if it comes from a file.
#[derive(Clone, Debug)]
pub struct Manifest {
    pub object: Object,
    place: Option<(Arc<str>, Arc<DocumentLines>)>,
    is_new_input: bool,
}

impl Manifest {
    pub(super) fn new(object: Object, file: &Arc<str>, lines: DocumentLines) -> Self {
        Self { object, place: Some((file.clone(), Arc::new(lines))), is_new_input: true }
    }

    /// An object from a stored revision, or one that Landfall creates for its own use.
    pub fn generated(object: Object) -> Self {
        Self { object, place: None, is_new_input: false }
    }

    /// An object that Landfall builds from the user's options, which counts as new input.
    pub fn composed(object: Object) -> Self {
        Self { object, place: None, is_new_input: true }
    }

    /// Whether the user supplied it for this operation.
    pub fn is_new_input(&self) -> bool {
        self.is_new_input
    }

    /// `file:line`.
    pub fn place(&self) -> String {
        self.place.as_ref().map_or_else(|| "the input".to_owned(), |(file, lines)| format!("{file}:{}", lines.line))
    }

    /// An empty `field` means the whole object.
    pub fn fault(&self, field: &str, message: impl Into<String>) -> Fault {
        let field = field.trim_start_matches('.');
        let is_named = !self.object.kind().is_empty() && !self.object.name().is_empty();
        Fault {
            file: self.place.as_ref().map(|(file, _)| file.to_string()),
            line: self.place.as_ref().map(|(_, lines)| lines.lines().locate(self.object.root(), field)),
            object: is_named.then(|| self.object.reference().into()),
            field: (!field.is_empty()).then(|| field.to_owned()),
            ..Fault::new(message)
        }
    }

    /// Removes the field that a fault of this object calls unknown. Returns whether there was one.
    pub fn remove_unknown_field(&mut self, fault: &Fault) -> bool {
        fn remove(value: &mut Value, path: &str) -> Option<Value> {
            match first_step(Field(value), path).map(|(key, _, rest)| (key, rest))? {
                (key, "") => value.as_object_mut()?.remove(&key),
                (index, rest) if value.is_array() => remove(value.get_mut(index.parse::<usize>().ok()?)?, rest),
                (key, rest) => remove(value.get_mut(key)?, rest),
            }
        }
        let is_own = |it: &ObjectRef| (&*it.kind, &*it.name) == (self.object.kind(), self.object.name());
        let path =
            fault.field.as_deref().filter(|_| fault.is_unknown_field && fault.object.as_deref().is_some_and(is_own));
        path.and_then(|path| remove(self.object.json_mut(), path)).is_some()
    }

    /// A duplicate key in the first two levels. The object has only the last value.
    pub fn repeated_key(&self) -> Option<String> {
        let top = self.place.as_ref()?.1.lines();
        let below = || top.children.iter().find_map(|(key, lines)| Some(format!("{key}.{}", lines.repeated_key()?)));
        top.repeated_key().map(str::to_owned).or_else(below)
    }

    /// Faults in the fields that make up the object's URL.
    pub(super) fn naming_faults(&self) -> Vec<Fault> {
        let required = [("apiVersion", true), ("kind", true), ("metadata.name", true), ("metadata.namespace", false)];
        required.into_iter().filter_map(|(path, is_required)| self.naming_fault(path, is_required)).collect()
    }

    fn naming_fault(&self, path: &str, is_required: bool) -> Option<Fault> {
        let field = self.object.at(path);
        let Some(text) = field.nonempty() else {
            return if field.exists() && !field.0.is_string() {
                Some(self.fault(path, "must be text").with_hint("put the value in quotes"))
            } else if path == "metadata.name" && self.object.at("metadata.generateName").exists() {
                let hint = "give the object a metadata.name, so that a retry cannot create it twice";
                Some(self.fault("metadata.generateName", "cannot be applied").with_hint(hint))
            } else {
                let hint = "every object needs apiVersion, kind and metadata.name";
                is_required.then(|| self.fault(path, "is missing").with_hint(hint))
            };
        };
        let mut segments = text.splitn(if path == "apiVersion" { 2 } else { 1 }, '/');
        let is_unusable = |segment: &str| matches!(segment, "" | "." | "..") || segment.contains(['/', '%']);
        segments.any(is_unusable).then(|| {
            let hint = match path {
                "apiVersion" => "write it like v1 or apps/v1",
                _ => "it may not be \".\" or \"..\", or hold \"/\" or \"%\"",
            };
            self.fault(path, format!("{text:?} is not valid")).with_hint(hint)
        })
    }
}
