//! Adds the faults between objects to what the judge finds in each alone.

use jiff::Timestamp;

use super::Tracker;
use crate::references::Examination;
use crate::status::Cause;
use crate::track::final_cause;

impl Tracker {
    /// Replaces the findings of the last examination. Returns whether an object that is waited for has any.
    pub fn record_references(&mut self, examination: Examination) -> bool {
        for (position, tracked) in self.objects.iter_mut().enumerate() {
            if !tracked.reference_findings.is_empty() || !tracked.reference_notes.is_empty() {
                (tracked.reference_findings, tracked.reference_notes) = Default::default();
                self.dirty.insert(position);
            }
        }
        for (object, note) in examination.notes {
            self.get_mut(&object).into_iter().for_each(|tracked| tracked.reference_notes.push(note.clone()));
        }
        for (object, finding) in examination.findings {
            if let Some(tracked) = self.get_mut(&object).filter(|tracked| tracked.is_followed()) {
                tracked.reference_findings.push(finding);
            }
        }
        self.objects.iter().any(|tracked| !tracked.reference_findings.is_empty())
    }

    pub fn workloads_have_landed(&self) -> bool {
        let mut workloads = self.objects.iter().filter(|it| it.is_followed() && it.coming_up_until().is_some());
        workloads.all(|tracked| tracked.has_landed_alone)
    }

    /// When the patience ran out for an object with such a finding. Only a later examination makes that certain.
    pub fn references_failed_at(&self) -> Option<Timestamp> {
        self.objects.iter().filter(|it| !it.reference_findings.is_empty()).filter_map(|it| it.failed_at).min()
    }
}

/// The findings as causes, for a plan.
pub fn predicted_causes(examination: &Examination) -> Vec<Cause> {
    examination.findings.iter().filter_map(|(object, finding)| final_cause(object, finding)).collect()
}
