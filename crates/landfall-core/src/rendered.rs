//! The object type of the public API.

use crate::input::to_yaml;
use crate::object::Object;
use crate::secrets;

/// An object from the input, after charts and templates are rendered.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Rendered(Object);

pub fn rendered(object: Object) -> Rendered {
    Rendered(object)
}

impl Rendered {
    /// Masks the values if the object is a Secret.
    #[must_use]
    pub fn masked(mut self) -> Self {
        secrets::mask(&mut self.0);
        self
    }

    /// The object as one YAML document.
    pub fn to_yaml(&self) -> String {
        to_yaml(self.0.json())
    }

    /// The object as one line of JSON.
    pub fn to_json(&self) -> String {
        self.0.json().to_string()
    }
}
