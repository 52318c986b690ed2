//! The dry run of a change to a stored object, with the takeover that comes before the real write.

use landfall_core::check::is_about_immutability;
use landfall_core::fault::Fault;
use landfall_core::input::Manifest;
use landfall_core::object::Object;
use landfall_core::plan::{ForeignField, Takeover};
use landfall_runtime::api::Error;

use super::write::Write;

/// Each costs a dry run or two.
const MOST_FOREIGN_FIELDS: usize = 64;

/// What the object would be, and the other managers' fields that must go for that.
pub(super) async fn dry_run(write: &Write<'_>, live: &Object) -> Result<(Object, Vec<ForeignField>), Error> {
    let (manifest, mut answer) = (&write.item.manifest, write.dry_run().await);
    let is_invalid = |answer: &Result<Object, Error>| answer.as_ref().is_err_and(|error| is_invalid(error, manifest));
    if (answer.is_ok() || is_invalid(&answer)) && Takeover::of(&manifest.object, live, &[]).is_some() {
        answer = write.dry_run_with_takeover(live, answer.ok(), &[]).await;
    }
    if is_invalid(&answer)
        && let Some(found) = without_foreign_fields(write, live).await?
    {
        return Ok(found);
    }
    answer.map(|result| (result, Vec::new()))
}

/// Whether the API refuses a combination of fields, which may be the file's with another manager's.
fn is_invalid(error: &Error, manifest: &Manifest) -> bool {
    let is_immutable = |fault: &Fault| is_about_immutability(&fault.message);
    error.refusal().is_some_and(|refusal| refusal.code == 422 && !refusal.faults(manifest).iter().any(is_immutable))
}

/// Finds the fewest fields of other managers without which the API accepts the file: such as a variable's `value` where
/// the file has `valueFrom`. Asking the API covers every either-or field, those of custom resources too.
async fn without_foreign_fields(
    write: &Write<'_>,
    live: &Object,
) -> Result<Option<(Object, Vec<ForeignField>)>, Error> {
    let all = Takeover::foreign_fields(write.item.object(), live);
    let mut choices = vec![all.iter().filter(|field| field.may_be_removed).cloned().collect(), all];
    choices.dedup();
    for mut fields in choices.into_iter().filter(|fields: &Vec<_>| (1..=MOST_FOREIGN_FIELDS).contains(&fields.len())) {
        let Some(mut result) = attempt(write, live, &fields).await? else { continue };
        // One field may be valid only with another, as a mount is with its volume, so this goes on until none comes back.
        let mut index = 0;
        while index < fields.len() {
            let mut fewer = fields.clone();
            fewer.remove(index);
            match attempt(write, live, &fewer).await? {
                Some(accepted) => (fields, result, index) = (fewer, accepted, 0),
                None => index += 1,
            }
        }
        return Ok(Some((result, fields)));
    }
    Ok(None)
}

async fn attempt(write: &Write<'_>, live: &Object, without: &[ForeignField]) -> Result<Option<Object>, Error> {
    match write.dry_run_with_takeover(live, None, without).await {
        Err(Error::Refused(..)) => Ok(None),
        answer => answer.map(Some),
    }
}

/// The fault of a field that may not be removed unasked.
pub(super) fn conflict(manifest: &Manifest, ForeignField { manager, path, .. }: &ForeignField) -> Fault {
    let message =
        format!("conflict: the manager {manager:?} has set {path}, which the API refuses beside the file's fields");
    manifest.fault("", message).with_hint("remove that field with kubectl edit, or pass --force-conflicts to remove it")
}
