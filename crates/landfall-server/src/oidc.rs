//! OpenID Connect's authorization code flow, with PKCE.
//!
//! The page keeps the state, the nonce and the verifier in its tab, so any replica can finish a sign-in. The provider's
//! metadata is fetched each time, so that a rotated key needs no restart.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use landfall_runtime::api::{is_loopback, root_cause};
use openidconnect::core::{CoreAuthenticationFlow, CoreClient, CoreGenderClaim, CoreProviderMetadata};
use openidconnect::{
    AdditionalClaims, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet,
    EndpointSet, HttpRequest, HttpResponse, IssuerUrl, Nonce, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier,
    RedirectUrl, Scope, TokenResponse,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::config::Oidc;
use crate::tokens::check_user;

const CLIENT_SECRET: &str = "LANDFALL_OIDC_CLIENT_SECRET";
const TIMEOUT: Duration = Duration::from_secs(5);

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;

pub(crate) struct Provider<'a> {
    config: &'a Oidc,
    client: Client,
    has_groups_scope: bool,
}

/// A sign-in that has begun.
#[derive(Serialize, Deserialize)]
pub(crate) struct Attempt {
    url: String,
    state: CsrfToken,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
}

pub(crate) struct Identity {
    pub(crate) user: String,
    pub(crate) groups: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
struct OtherClaims(Map<String, Value>);

impl AdditionalClaims for OtherClaims {}

impl<'a> Provider<'a> {
    pub(crate) async fn discover(config: &'a Oidc, redirect: String) -> Result<Self, String> {
        let issuer = IssuerUrl::new(config.issuer.clone()).map_err(|error| root_cause(&error))?;
        let metadata = CoreProviderMetadata::discover_async(issuer, &send).await.map_err(|error| root_cause(&error))?;
        let has_groups_scope =
            metadata.scopes_supported().is_some_and(|all| all.iter().any(|scope| scope.as_str() == "groups"));
        let secret = std::env::var(CLIENT_SECRET).ok().map(|secret| ClientSecret::new(secret.trim().to_owned()));
        let client = CoreClient::from_provider_metadata(metadata, ClientId::new(config.client_id.clone()), secret);
        let client = client.set_redirect_uri(RedirectUrl::new(redirect).map_err(|error| root_cause(&error))?);
        Ok(Self { config, client, has_groups_scope })
    }

    pub(crate) fn begin(&self) -> Attempt {
        let usual = ["email", "profile"].into_iter().chain(self.has_groups_scope.then_some("groups"));
        let scopes = self.config.scopes.clone().unwrap_or_else(|| usual.map(str::to_owned).collect());
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let request = self.client.authorize_url(
            CoreAuthenticationFlow::AuthorizationCode,
            CsrfToken::new_random,
            Nonce::new_random,
        );
        let (url, state, nonce) =
            request.add_scopes(scopes.into_iter().map(Scope::new)).set_pkce_challenge(challenge).url();
        Attempt { url: url.into(), state, nonce, verifier }
    }

    pub(crate) async fn finish(&self, attempt: Attempt, code: String) -> Result<Identity, String> {
        let exchange = self.client.exchange_code(AuthorizationCode::new(code)).map_err(|error| root_cause(&error))?;
        let tokens = exchange
            .set_pkce_verifier(attempt.verifier)
            .request_async(&send)
            .await
            .map_err(|error| root_cause(&error))?;
        let id_token = tokens.id_token().ok_or("the provider has sent no ID token")?;
        let verified =
            id_token.claims(&self.client.id_token_verifier(), &attempt.nonce).map_err(|error| root_cause(&error))?;
        // The verified claims have only the standard fields.
        let payload = id_token.to_string().split('.').nth(1).and_then(|payload| URL_SAFE_NO_PAD.decode(payload).ok());
        let mut claims: Map<String, Value> =
            payload.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        if claim_names(self.config).iter().any(|name| !claims.contains_key(*name))
            && let Ok(request) = self.client.user_info(tokens.access_token().clone(), Some(verified.subject().clone()))
        {
            let info = request
                .request_async::<OtherClaims, _, CoreGenderClaim>(&send)
                .await
                .map_err(|error| root_cause(&error))?;
            claims = json!(info).as_object().cloned().into_iter().flatten().chain(claims).collect();
        }
        identity_in(&claims, self.config)
    }
}

fn claim_names(config: &Oidc) -> [&str; 2] {
    [config.username_claim.as_deref().unwrap_or("email"), config.groups_claim.as_deref().unwrap_or("groups")]
}

fn identity_in(claims: &Map<String, Value>, config: &Oidc) -> Result<Identity, String> {
    let [name, groups] = claim_names(config);
    let user =
        claims.get(name).and_then(Value::as_str).ok_or_else(|| format!("the provider has sent no claim {name:?}"))?;
    if name == "email" && claims.get("email_verified").is_some_and(|verified| *verified != true && *verified != "true")
    {
        return Err(format!("the provider has not verified the address {user:?}"));
    }
    check_user(user).map_err(|fault| fault.message)?;
    let groups = claims
        .get(groups)
        .map_or(&[][..], |groups| groups.as_array().map_or(std::slice::from_ref(groups), Vec::as_slice));
    Ok(Identity {
        user: user.to_owned(),
        groups: groups.iter().filter_map(|group| Some(group.as_str()?.to_owned())).collect(),
    })
}

/// It follows no redirect, which could take the client secret elsewhere.
async fn send(request: HttpRequest) -> Result<HttpResponse, reqwest::Error> {
    let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT);
    let client = if request.uri().host().is_some_and(is_loopback) { client.no_proxy() } else { client };
    let answer = client.build()?.execute(request.try_into()?).await?;
    let mut response = HttpResponse::default();
    (*response.status_mut(), *response.headers_mut()) = (answer.status(), answer.headers().clone());
    *response.body_mut() = answer.bytes().await?.into();
    Ok(response)
}
