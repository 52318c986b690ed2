//! Which images users may run.

use serde::Deserialize;

const MAX_IMAGE_BYTES: usize = 512;

/// Patterns for image references as users write them. `None` allows any image.
#[derive(Debug, Default, Deserialize)]
#[serde(from = "Vec<String>")]
pub(crate) struct Images(pub(crate) Option<Vec<String>>);

/// A list whose entries are all commented out is YAML null. That is an error, and must not allow any image.
impl From<Vec<String>> for Images {
    fn from(patterns: Vec<String>) -> Self {
        Self(Some(patterns))
    }
}

impl Images {
    pub(crate) fn check(&self, image: &str) -> Result<(), String> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-/:@[]".contains(c);
        if !(1..=MAX_IMAGE_BYTES).contains(&image.len()) || !image.chars().all(is_plain) || image.contains("..") {
            return Err("is not a valid image name; write it like busybox:1.36 or registry.example/shop:v2".to_owned());
        }
        match &self.0 {
            Some(patterns) if patterns.is_empty() => Err("no image is allowed here".to_owned()),
            Some(patterns) if !patterns.iter().any(|pattern| matches(pattern, image)) => {
                Err(format!("is not allowed here; allowed are {}", patterns.join(", ")))
            }
            _ => Ok(()),
        }
    }
}

/// `*` crosses a `/` only alone or in a final `/*`. Otherwise `busybox:*` would let in the registry `busybox:5000/`.
fn matches(pattern: &str, image: &str) -> bool {
    let (fixed, rest) = match pattern.strip_suffix('*') {
        Some(start) if start.is_empty() || start.ends_with('/') => (start, ".+"),
        _ => (pattern, ""),
    };
    let fixed = fixed.split('*').map(regex::escape).collect::<Vec<_>>().join("[^/]*");
    regex::Regex::new(&format!("^{fixed}{rest}$")).is_ok_and(|pattern| pattern.is_match(image))
}
