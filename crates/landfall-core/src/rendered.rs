//! Objects as the public API hands them out.

use crate::input::to_yaml;
use crate::object::Object;
use crate::secrets;

/// One object of the input, as it was read.
#[derive(Clone, Debug)]
pub struct Rendered(Object);

pub fn rendered(object: Object) -> Rendered {
    Rendered(object)
}

impl Rendered {
    /// The object with a Secret's values masked.
    #[must_use]
    pub fn masked(mut self) -> Self {
        secrets::mask(&mut self.0);
        self
    }

    /// One YAML document.
    pub fn to_yaml(&self) -> String {
        to_yaml(&self.0.0)
    }

    /// One line of JSON.
    pub fn to_json(&self) -> String {
        self.0.0.to_string()
    }
}
