//! Operations on manifests that need no cluster.

use jiff::Timestamp;
use landfall_core::check::{drop_duplicates, namespace_fault};
use landfall_core::fault::Faults;
use landfall_core::rendered::{Rendered, rendered};
use landfall_core::track::{Report, judge_saved};

use crate::{Manifests, WaitOptions};

impl Manifests {
    /// The objects, in input order. One that specifies a namespace other than `namespace` is a fault.
    ///
    /// ```
    /// use landfall_engine::Manifests;
    ///
    /// let yaml = "apiVersion: v1\nkind: Thing\nmetadata: {name: a}\nmode: 0440";
    /// let objects = Manifests::default().read("inline", yaml.as_bytes()).render(None)?;
    /// assert!(objects[0].to_json().contains(r#""mode":288"#));
    /// # Ok::<(), landfall_engine::Faults>(())
    /// ```
    pub fn render(self, namespace: Option<&str>) -> Result<Vec<Rendered>, Faults> {
        let (manifests, mut faults) = self.unchecked();
        faults.extend(manifests.iter().filter_map(|manifest| namespace_fault(manifest, namespace)));
        let manifests = drop_duplicates(manifests, |manifest| manifest, &mut faults);
        Faults::check(faults)?;
        Ok(manifests.into_iter().map(|manifest| rendered(manifest.object)).collect())
    }

    /// Judges saved objects, such as those of `kubectl get all,events -o yaml`, as of now.
    ///
    /// ```
    /// use landfall_engine::{Manifests, State, WaitOptions};
    ///
    /// let job = r#"{"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "backup"},
    ///               "status": {"conditions": [{"type": "Complete", "status": "True"}]}}"#;
    /// let reports = Manifests::default().read("inline", job.as_bytes()).judge(&WaitOptions::default())?;
    /// assert_eq!(reports[0].state, State::Succeeded);
    /// # Ok::<(), landfall_engine::Faults>(())
    /// ```
    pub fn judge(self, options: &WaitOptions) -> Result<Vec<Report>, Faults> {
        let (manifests, faults) = self.unchecked();
        Faults::check(faults)?;
        let objects = manifests.into_iter().map(|manifest| manifest.object).collect();
        Ok(judge_saved(objects, &options.policy, Timestamp::now()))
    }
}
