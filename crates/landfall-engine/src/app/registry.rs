//! Reading an image's digest and configuration from its registry.

use std::time::Duration;

use landfall_core::app::{Deploy, ImageInfo, Settings};
use landfall_core::fault::Fault;
use landfall_core::field::Field;
use landfall_core::resource::Resource;
use landfall_runtime::api::{Request, install_tls_provider, is_loopback, root_cause};
use landfall_runtime::session::Session;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError, OciErrorCode};
use oci_client::manifest::ImageIndexEntry;
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};

use super::credentials;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// The nodes may reach a registry that this machine cannot, so a deploy must not wait long for it.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);

enum Failure {
    Denied,
    Absent,
    Other(String),
}

/// If the registry cannot be read or lacks the image, emits a note and returns `None`.
pub(super) async fn look_up(session: &Session, deploy: &Deploy, before: &Settings) -> Result<Option<ImageInfo>, Fault> {
    let name = deploy.image.as_ref().unwrap_or(&before.image);
    if name.is_empty() {
        return Ok(None);
    }
    let image: Reference = name.parse().map_err(|error| {
        Fault::new(format!("{name:?} is not an image: {error}")).with_hint("write it like registry.example/shop:v2")
    })?;
    let pull_secret = deploy.pull_secret.as_ref().unwrap_or(&before.pull_secret).as_deref();
    let service_account = deploy.service_account.as_ref().unwrap_or(&before.service_account).as_deref();
    let read = async {
        let (architecture, logins) = tokio::join!(
            architecture(session, before),
            credentials::for_image(session, &image, pull_secret, service_account.unwrap_or("default"))
        );
        for login in logins {
            match read_by_any_protocol(&image, &login, &architecture).await {
                // Some registries hide what a login may not see.
                Err(Failure::Denied | Failure::Absent) => {}
                result => return result,
            }
        }
        read_by_any_protocol(&image, &RegistryAuth::Anonymous, &architecture).await
    };
    let registry = image.registry();
    let why = match tokio::time::timeout(LOOKUP_TIMEOUT, read).await {
        Ok(Ok(facts)) => return Ok(Some(facts)),
        Ok(Err(Failure::Absent)) => format!("the registry {registry} does not have {name}"),
        Ok(Err(Failure::Denied)) => format!("the registry {registry} cannot be read: access to {name} is denied"),
        Ok(Err(Failure::Other(why))) => format!("the registry {registry} cannot be read: {why}"),
        Err(_) => format!("the registry {registry} cannot be read: no answer for {} s", LOOKUP_TIMEOUT.as_secs()),
    };
    session.events.warn(match before.digest.as_ref().filter(|_| *name == before.image && image.digest().is_none()) {
        Some(digest) => format!("{why}; the app stays on {digest}, and --image IMAGE@DIGEST deploys another"),
        None => format!("{why}; the deploy goes on, since the nodes may be able to pull the image"),
    });
    Ok(None)
}

/// The architecture of a node that the app may run on, or amd64 if nodes cannot be listed.
async fn architecture(session: &Session, settings: &Settings) -> String {
    let labels = settings.placement.iter().map(|(key, value)| format!("{key}={value}"));
    let selector = labels.chain(["kubernetes.io/os=linux".to_owned()]).collect::<Vec<_>>().join(",");
    let nodes = Request::collection(&Resource::nodes(), None);
    let request = nodes.metadata_list().with("labelSelector", selector).with("limit", 1);
    let page = session.client.find(request).await.ok().flatten();
    let node = page.as_ref().and_then(|page| page.at("items").items().next());
    node.and_then(|node| node.at("metadata.labels").key("kubernetes.io/arch").nonempty()).unwrap_or("amd64").to_owned()
}

async fn read_by_any_protocol(
    image: &Reference,
    login: &RegistryAuth,
    architecture: &str,
) -> Result<ImageInfo, Failure> {
    match read(image, login, architecture, ClientProtocol::Https).await {
        Err(Failure::Other(_)) if is_loopback(image.registry()) => {
            read(image, login, architecture, ClientProtocol::Http).await
        }
        result => result,
    }
}

async fn read(
    image: &Reference,
    login: &RegistryAuth,
    architecture: &str,
    protocol: ClientProtocol,
) -> Result<ImageInfo, Failure> {
    install_tls_provider();
    let architecture = architecture.to_owned();
    let client = Client::try_from(ClientConfig {
        protocol,
        connect_timeout: Some(CONNECT_TIMEOUT),
        platform_resolver: Some(Box::new(move |entries| choose_platform(entries, &architecture))),
        user_agent: concat!("landfall/", env!("CARGO_PKG_VERSION")),
        ..ClientConfig::default()
    })?;
    let (_, digest, configuration, index) = client.pull_manifest_and_config_and_list_digest(image, login).await?;
    let configuration = serde_json::from_str(&configuration);
    let configuration =
        configuration.map_err(|_| Failure::Other("the image's configuration is not JSON".to_owned()))?;
    Ok(ImageInfo::new(index, digest, Field(&configuration)))
}

/// An index also lists attestations, whose OS is "unknown".
fn choose_platform(entries: &[ImageIndexEntry], architecture: &str) -> Option<String> {
    let platforms = entries.iter().filter_map(|entry| Some((entry, entry.platform.as_ref()?)));
    let linux = platforms.filter(|(_, platform)| platform.os.to_string() == "linux");
    let best = linux.min_by_key(|(_, platform)| platform.architecture.to_string() != architecture);
    best.map(|(entry, _)| entry).or(entries.first()).map(|entry| entry.digest.clone())
}

/// A registry's response to a login may contain a token, so it is never quoted.
impl From<OciDistributionError> for Failure {
    fn from(error: OciDistributionError) -> Self {
        use OciDistributionError as E;
        match &error {
            E::AuthenticationFailure(_) | E::UnauthorizedError { .. } | E::ServerError { code: 401 | 403, .. } => {
                Self::Denied
            }
            E::ImageManifestNotFoundError(_) | E::ServerError { code: 404, .. } => Self::Absent,
            E::RegistryError { envelope, .. } => match envelope.errors.first().map(|error| &error.code) {
                Some(OciErrorCode::Denied | OciErrorCode::Unauthorized) => Self::Denied,
                Some(OciErrorCode::ManifestUnknown | OciErrorCode::NameUnknown | OciErrorCode::NotFound) => {
                    Self::Absent
                }
                code => {
                    Self::Other(code.map_or_else(|| "it refuses".to_owned(), |code| format!("it answers {code:?}")))
                }
            },
            E::ServerError { code, .. } => Self::Other(format!("it answers with the status {code}")),
            E::RegistryTokenDecodeError(_) => Self::Other("its token cannot be read".to_owned()),
            _ => Self::Other(root_cause(&error)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::is_loopback;

    #[test]
    fn plain_http_is_for_loopback_alone() {
        assert!(
            ["localhost", "localhost:5000", "127.0.0.1:5000", "127.8.0.1", "[::1]:5000"].into_iter().all(is_loopback)
        );
        assert!(
            !["localhost.example.com", "127.0.0.1.example.com:80", "10.0.0.1:5000", "ghcr.io"]
                .into_iter()
                .any(is_loopback)
        );
    }
}
