//! Loading the user's rules for custom resources.

use std::path::Path;

use landfall_core::fault::Faults;
use landfall_core::rules::Rulebook;
use landfall_runtime::files::read_rules;

/// Rules for judging custom kinds. They take precedence over a rule on the CRD, and over the built-in ones.
///
/// ```
/// use landfall_engine::{Manifests, Rules, State, WaitOptions};
///
/// let rule = "{group: example.com, kinds: [Lamp], states: [{when: status.lumen > 0, is: ready}]}";
/// let options = WaitOptions::default().rules(Rules::default().read("inline", rule.as_bytes())?);
/// let lamp = "{apiVersion: example.com/v1, kind: Lamp, metadata: {name: desk}, status: {lumen: 800}}";
/// assert_eq!(Manifests::default().read("inline", lamp.as_bytes()).judge(&options)?[0].state, State::Ready);
/// # Ok::<(), landfall_engine::Faults>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Rules(pub(crate) Rulebook);

impl Rules {
    /// Adds the rules of a file, or of the `.yaml`, `.yml` and `.json` files directly in a folder.
    pub fn path(mut self, path: impl AsRef<Path>) -> Result<Self, Faults> {
        read_rules(&mut self.0, path.as_ref()).map(|()| self)
    }

    /// Adds the rules in `bytes`. `name` identifies the source in faults and explanations.
    pub fn read(mut self, name: &str, bytes: &[u8]) -> Result<Self, Faults> {
        self.0.add(name, bytes).map(|()| self)
    }
}
