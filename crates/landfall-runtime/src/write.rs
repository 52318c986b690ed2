//! Writing objects: a create that survives a lost response, and server-side apply.

use landfall_core::check::{Conflict, Refusal};
use landfall_core::object::Object;
use landfall_core::resource::Resource;

use crate::api::{Error, Reply, Request};
use crate::client::Client;

#[derive(Clone, Copy, Default)]
pub struct CreateOptions {
    /// Whether an unknown field is an error.
    pub is_strict: bool,
    /// Do not retry a request that may have succeeded: the object could run and be deleted between the attempts.
    pub is_sent_once: bool,
    /// See [`Request::fail_if_webhook_down`].
    pub fails_if_webhook_down: bool,
}

/// Creates an object. If the name exists, returns that object, assuming an earlier attempt's response was lost.
///
/// If others can choose the same name, the caller must check who owns the result.
pub async fn create(
    client: &Client,
    resource: &Resource,
    object: &Object,
    options: CreateOptions,
) -> Result<Object, Error> {
    let request = Request::create(resource, object).fail_if_webhook_down(options.fails_if_webhook_down);
    let request = request.with("fieldValidation", if options.is_strict { "Strict" } else { "Ignore" });
    let is_not_repeated = |error: &Error| options.is_sent_once && may_have_been_stored(error);
    match client.call_unless(request, is_not_repeated).await {
        Err(error) if is_not_repeated(&error) => Err(Error::Unreachable(error.to_string())),
        // Not just a 409: admission runs before the name check, and the lost attempt may have used up a quota.
        Err(error @ Error::Refused(..)) => match client.get(resource, object).await {
            // A user who may create a kind may not be allowed to read it.
            Err(forbidden)
                if forbidden.code() == Some(403) && error.refusal().is_some_and(Refusal::is_already_exists) =>
            {
                Ok(object.clone())
            }
            found => found.ok().flatten().ok_or(error),
        },
        reply => reply?.object(),
    }
}

/// Sends a server-side apply, which `request` builds with or without `force`.
///
/// If `may_override` accepts all conflicts, it is sent again with `force`. Otherwise the error lists the rest.
pub async fn apply(
    client: &Client,
    request: impl Fn(bool) -> Request,
    is_forced: bool,
    may_override: impl Fn(&Conflict) -> bool,
) -> Result<Reply, Error> {
    match client.call(request(is_forced)).await {
        Err(Error::Refused(refusal, retry_after)) if !refusal.conflicts().is_empty() => {
            let refusal = refusal.without_conflicts(may_override);
            match refusal.conflicts().is_empty() {
                true => client.call(request(true)).await,
                false => Err(Error::Refused(refusal, retry_after)),
            }
        }
        other => other,
    }
}

fn may_have_been_stored(error: &Error) -> bool {
    matches!(error, Error::Unreachable(_))
        || error.refusal().is_some_and(|refusal| refusal.is_transient() && refusal.code != 429)
}
