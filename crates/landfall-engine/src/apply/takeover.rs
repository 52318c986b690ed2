//! The dry run of an update, including the transfer of field ownership that precedes the real write.

use landfall_core::check::is_immutable_field_error;
use landfall_core::fault::Fault;
use landfall_core::input::Manifest;
use landfall_core::object::Object;
use landfall_core::plan::{ForeignField, Takeover};
use landfall_runtime::api::Error;

use super::write::Write;

/// Each field costs a dry run or two.
const MAX_FOREIGN_FIELDS: usize = 64;

/// Returns the resulting object, and the other managers' fields that must be removed to get it.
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

/// Whether the API server finds the object invalid, possibly because the file's fields clash with another manager's.
fn is_invalid(error: &Error, manifest: &Manifest) -> bool {
    let is_immutable = |fault: &Fault| is_immutable_field_error(&fault.message);
    error.refusal().is_some_and(|refusal| refusal.code == 422 && !refusal.faults(manifest).iter().any(is_immutable))
}

/// Finds a minimal set of other managers' fields whose removal makes the object valid, such as a variable's `value`
/// where the file has `valueFrom`. Dry runs cover all mutually exclusive fields, in custom resources too.
async fn without_foreign_fields(
    write: &Write<'_>,
    live: &Object,
) -> Result<Option<(Object, Vec<ForeignField>)>, Error> {
    let all = Takeover::foreign_fields(write.item.object(), live);
    let mut choices = vec![all.iter().filter(|field| field.may_be_removed).cloned().collect(), all];
    choices.dedup();
    for mut fields in choices.into_iter().filter(|fields: &Vec<_>| (1..=MAX_FOREIGN_FIELDS).contains(&fields.len())) {
        let Some(mut result) = attempt(write, live, &fields).await? else { continue };
        // One field may need another, as a mount needs its volume, so start over whenever a field can stay.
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

/// The fault for a field that only `--force-conflicts` may remove.
pub(super) fn conflict(manifest: &Manifest, ForeignField { manager, path, .. }: &ForeignField) -> Fault {
    let message =
        format!("conflict: the manager {manager:?} has set {path}, which the API refuses beside the file's fields");
    manifest.fault("", message).with_hint("remove that field with kubectl edit, or pass --force-conflicts to remove it")
}
