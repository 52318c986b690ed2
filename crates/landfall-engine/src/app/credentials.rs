//! Registry credentials: the user's Docker config, and the app's image pull Secrets.

use std::path::PathBuf;
use std::time::Duration;

use docker_credential::DockerCredential;
use landfall_core::app::{Login, Repository};
use landfall_core::field::Field;
use landfall_core::object::Object;
use landfall_core::resource::Resource;
use landfall_runtime::api::Request;
use landfall_runtime::session::Session;
use oci_client::Reference;
use oci_client::secrets::RegistryAuth;
use serde_json::{Value, json};

/// A credential helper may be waiting for a password that nobody types.
const HELPER_TIMEOUT: Duration = Duration::from_secs(5);

/// The logins to try, in order. One that cannot be read is skipped.
pub(super) async fn for_image(
    session: &Session,
    image: &Reference,
    pull_secret: Option<&str>,
    service_account: &str,
) -> Vec<RegistryAuth> {
    let repository = Repository { registry: image.registry(), path: image.repository() };
    let config = docker_config().unwrap_or_default();
    let (helped, secrets) =
        tokio::join!(ask_helper(repository, Field(&config)), pull_secrets(session, pull_secret, service_account));
    let own = helped.into_iter().chain(repository.logins_in_config(Field(&config)));
    let auth = |login| match login {
        Login::Password(user, password) => RegistryAuth::Basic(user, password),
        // Azure Container Registry takes an identity token as the password of this user.
        Login::Token(token) => RegistryAuth::Basic("00000000-0000-0000-0000-000000000000".to_owned(), token),
    };
    own.chain(secrets.iter().flat_map(|secret| repository.logins_in_secret(secret))).map(auth).collect()
}

fn docker_config() -> Option<Value> {
    let folder = std::env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let folder = folder.or_else(|| Some(std::env::home_dir()?.join(".docker")))?;
    serde_json::from_slice(&std::fs::read(folder.join("config.json")).ok()?).ok()
}

async fn ask_helper(repository: Repository<'_>, config: Field<'_>) -> Option<Login> {
    let only_helper = json!({"credsStore": repository.helper_in_config(config)?}).to_string();
    let server = if repository.registry == "docker.io" { "https://index.docker.io/v1/" } else { repository.registry };
    let server = server.to_owned();
    let ask = move || docker_credential::get_credential_from_reader(only_helper.as_bytes(), &server);
    Some(match tokio::time::timeout(HELPER_TIMEOUT, tokio::task::spawn_blocking(ask)).await.ok()?.ok()?.ok()? {
        DockerCredential::UsernamePassword(user, password) => Login::Password(user, password),
        DockerCredential::IdentityToken(token) => Login::Token(token),
    })
}

/// The app's pull Secret, or else those of its ServiceAccount.
async fn pull_secrets(session: &Session, named: Option<&str>, service_account: &str) -> Vec<Object> {
    let get = |resource: Resource, name: &str| {
        session.client.find(Request::object(&resource, Some(session.api.namespace()), name))
    };
    let service_account = match named {
        Some(_) => None,
        None => get(Resource::service_accounts(), service_account).await.ok().flatten(),
    };
    let listed = service_account.iter().flat_map(|service_account| service_account.at("imagePullSecrets").items());
    let names: Vec<&str> = listed.filter_map(|secret| secret.key("name").nonempty()).chain(named).collect();
    let mut found = Vec::new();
    for name in names {
        found.extend(get(Resource::secrets(), name).await.ok().flatten());
    }
    found
}
