//! Credential failures: describing them without leaking secrets, and backing off between refreshes.

use std::time::Duration;

use kube::client::AuthError;
use kube::client::oidc_errors::{Error as OidcError, RefreshError};
use tokio::sync::watch;
use tokio::time::Instant;

use super::Error;

/// A plugin may fail once by chance, but keeps failing if its login has expired.
const ATTEMPTS: u32 = 3;
const SHORT_BACKOFF: Duration = Duration::from_secs(1);
/// For a server or a controller, which keeps running after a login expires.
const LONG_BACKOFF: Duration = Duration::from_secs(30);

/// The last failure to refresh the credentials, unless they have been accepted since.
#[derive(Default)]
pub(super) struct RefreshState(watch::Sender<Option<Failure>>);

#[derive(Clone)]
struct Failure {
    why: String,
    attempts: u32,
    next_attempt: Instant,
}

impl Failure {
    fn error(&self) -> Error {
        if self.is_final() { Error::Untrusted(self.why.clone()) } else { Error::Unreachable(self.why.clone()) }
    }

    fn is_final(&self) -> bool {
        self.attempts >= ATTEMPTS
    }

    fn is_backing_off(&self) -> bool {
        Instant::now() < self.next_attempt
    }
}

impl RefreshState {
    /// Fails during the backoff after a failure, because otherwise every request would run the plugin.
    pub(super) fn check(&self) -> Result<(), Error> {
        let last = self.0.borrow();
        last.as_ref().filter(|failure| failure.is_backing_off()).map_or(Ok(()), |failure| Err(failure.error()))
    }

    pub(super) fn record_failure(&self, why: String) -> Error {
        let failure = match self.0.borrow().clone() {
            // Concurrent requests count as one attempt.
            Some(known) if known.is_backing_off() => known,
            known => {
                let attempts = known.map_or(1, |known| known.attempts.saturating_add(1));
                let backoff = if attempts < ATTEMPTS { SHORT_BACKOFF * attempts } else { LONG_BACKOFF };
                Failure { why, attempts, next_attempt: Instant::now() + backoff }
            }
        };
        self.0.send_replace(Some(failure.clone()));
        failure.error()
    }

    pub(super) fn record_success(&self) {
        self.0.send_if_modified(|failure| failure.take().is_some());
    }

    /// Waits until the last attempt has failed, and returns its error.
    pub(super) async fn given_up(&self) -> String {
        let is_final = |failure: &Failure| failure.is_final() && failure.is_backing_off();
        let mut changes = self.0.subscribe();
        let failure = changes.wait_for(|failure| failure.as_ref().is_some_and(is_final)).await;
        failure.ok().and_then(|failure| Some(failure.as_ref()?.why.clone())).unwrap_or_default()
    }
}

/// During a refresh, kube wraps the `AuthError` in a middleware error.
pub(super) fn auth_error(error: &kube::Error) -> Option<&AuthError> {
    let error: &(dyn std::error::Error + 'static) = error;
    let mut chain = std::iter::successors(Some(error), |error| error.source());
    chain.find_map(|error| error.downcast_ref().or_else(|| error.downcast_ref::<Box<AuthError>>().map(Box::as_ref)))
}

/// Some of kube's messages quote a plugin's output or a provider's response, so only known safe ones are used.
pub(super) fn describe(error: &AuthError) -> String {
    match error {
        AuthError::AuthExecRun { out, .. } => {
            format!("the credential plugin failed ({}) {}", out.status, String::from_utf8_lossy(&out.stderr).trim())
        }
        AuthError::AuthExecParse(_) => "the credential plugin's output is not an ExecCredential".to_owned(),
        AuthError::ParseTokenKey(_) => "the auth provider's output is not JSON".to_owned(),
        AuthError::MalformedTokenExpirationDate(_) => "the credentials' expiry is not a time".to_owned(),
        AuthError::Oidc(OidcError::IdToken(_)) => "the OIDC ID token is not valid: log in again".to_owned(),
        AuthError::Oidc(OidcError::Refresh(
            RefreshError::InvalidMetadata(_) | RefreshError::InvalidTokenResponse(_),
        )) => "the OIDC ID token has expired, and the provider's answer is not valid".to_owned(),
        AuthError::InvalidBasicAuth(_)
        | AuthError::InvalidBearerToken(_)
        | AuthError::UnrefreshableTokenResponse
        | AuthError::ExecPluginFailed
        | AuthError::AuthExecStart(_)
        | AuthError::AuthExec(_)
        | AuthError::ReadTokenFile(..)
        | AuthError::MissingCommand
        | AuthError::ExecMissingClusterInfo
        | AuthError::NoValidNativeRootCA(_)
        | AuthError::Oidc(_) => format!("there are no credentials: {error}"),
        _ => "there are no credentials: check the kubeconfig's user".to_owned(),
    }
}
