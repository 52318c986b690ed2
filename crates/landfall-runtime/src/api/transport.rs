//! The HTTP client.
//!
//! kube's default client leaves Nagle's algorithm on, which delays a new connection's first request, and keystrokes. It
//! also runs a credential plugin three times, and a cloud provider's plugin takes most of a second.

use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use tower::{BoxError, ServiceBuilder};

/// It blocks while a credential plugin runs.
pub(super) fn client(mut config: kube::Config) -> Result<kube::Client, kube::Error> {
    install_tls_provider();
    // Only kube's default client supports proxies, and knows when a plugin's certificate expires.
    if config.proxy_url.is_some() {
        return config.try_into();
    }
    let authorization = config.auth_layer()?;
    if authorization.is_none() && config.auth_info.exec.is_some() {
        return config.try_into();
    }
    config.auth_info.exec = None;

    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let http = hyper_util::client::legacy::Builder::new(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build(config.rustls_https_connector_with_connector(tcp)?);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(authorization)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(kube::Client::new(service, config.default_namespace))
}

/// Other HTTP clients panic without a crypto provider. This does not replace one that is already installed.
pub fn install_tls_provider() {
    #[allow(deprecated, reason = "kube uses ring, and two providers in one program make rustls panic")]
    let mut provider = rustls::crypto::ring::default_provider();
    // The default starts with P-384, which costs each side about a millisecond more for each connection.
    provider.kx_groups.sort_by_key(|group| group.name() != rustls::NamedGroup::X25519);
    let _ = provider.install_default();
}
