//! Finding the cluster and the credentials, as kubectl does.

use std::net::IpAddr;
use std::path::PathBuf;

use kube::client::AuthError;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use landfall_core::name::dns_label;

use super::credentials;

/// Which cluster to use, and as whom. What is not set comes from the kubeconfig, or from the pod that this runs in.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Connection {
    kubeconfig: Option<PathBuf>,
    context: Option<String>,
    user: Option<String>,
    pub(super) namespace: Option<String>,
}

/// The cluster's configuration cannot be used. No request has been made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// A setting, or the kubeconfig that it names, is wrong.
    #[error("{0}")]
    #[non_exhaustive]
    Invalid(String),
    /// No cluster is configured, or its credentials cannot be obtained.
    #[error("{0}")]
    #[non_exhaustive]
    Unavailable(String),
}

impl Connection {
    /// Reads this file, instead of those in `KUBECONFIG` or `~/.kube/config`.
    pub fn kubeconfig(self, path: impl Into<PathBuf>) -> Self {
        Self { kubeconfig: Some(path.into()), ..self }
    }

    /// Uses this context of the kubeconfig, instead of the current one.
    pub fn context(self, name: impl Into<String>) -> Self {
        Self { context: Some(name.into()), ..self }
    }

    /// Uses this namespace. An input object that names another one is refused.
    pub fn namespace(self, name: impl Into<String>) -> Self {
        Self { namespace: Some(name.into()), ..self }
    }

    /// Impersonates this user, like `kubectl --as`.
    pub fn impersonate(self, user: impl Into<String>) -> Self {
        Self { user: Some(user.into()), ..self }
    }

    pub(super) async fn config(&self) -> Result<kube::Config, ConnectError> {
        if let Some(namespace) = &self.namespace {
            dns_label("namespace", namespace, 63).map_err(|error| ConnectError::Invalid(error.to_string()))?;
        }
        let mut config = self.read_kubeconfig().await?;
        config.default_namespace = self.namespace.clone().unwrap_or(config.default_namespace);
        config.auth_info.impersonate = self.user.clone().or(config.auth_info.impersonate);
        config.default_retry = false;
        Ok(config)
    }

    async fn read_kubeconfig(&self) -> Result<kube::Config, ConnectError> {
        let files = match &self.kubeconfig {
            Some(path) => vec![path.clone()],
            None => default_files(),
        };
        let mut kubeconfig = Kubeconfig::default();
        for file in &files {
            let unreadable = |error| ConnectError::Invalid(describe_kubeconfig_error(&error, file));
            kubeconfig = Kubeconfig::read_from(file).and_then(|next| kubeconfig.merge(next)).map_err(unreadable)?;
        }
        let contexts = landfall_core::wording::listed(kubeconfig.contexts.iter().map(|context| &context.name));
        let has_context =
            self.context.is_some() || kubeconfig.current_context.as_ref().is_some_and(|name| !name.is_empty());
        if !has_context {
            return kube::Config::incluster().map_err(|_| {
                ConnectError::Unavailable(match contexts.as_str() {
                    "" => "no cluster is configured: set KUBECONFIG, or pass --kubeconfig".to_owned(),
                    _ => format!("the kubeconfig has no current context: pass --context with one of {contexts}"),
                })
            });
        }
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        let has_own_proxy = has_proxy_url(&kubeconfig, self.context.as_ref());
        let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(|error| {
            ConnectError::Invalid(match error {
                KubeconfigError::LoadContext(name) if contexts.is_empty() => {
                    format!("there is no kubeconfig with a context {name:?}")
                }
                KubeconfigError::LoadContext(name) => {
                    format!("the kubeconfig has no context {name:?}; it has {contexts}")
                }
                error => format!("the kubeconfig cannot be used: {error}"),
            })
        })?;
        // As with kubectl, `HTTPS_PROXY` does not apply to a loopback address.
        config.proxy_url.take_if(|_| !has_own_proxy && is_loopback(config.cluster_url.host().unwrap_or_default()));
        Ok(config)
    }
}

fn has_proxy_url(kubeconfig: &Kubeconfig, context: Option<&String>) -> bool {
    let name = context.or(kubeconfig.current_context.as_ref());
    let context =
        kubeconfig.contexts.iter().find(|named| Some(&named.name) == name).and_then(|named| named.context.as_ref());
    let cluster = kubeconfig.clusters.iter().find(|named| context.is_some_and(|context| context.cluster == named.name));
    cluster.and_then(|named| named.cluster.as_ref()?.proxy_url.as_ref()).is_some_and(|url| !url.is_empty())
}

/// Whether a host, with or without a port, is this machine.
pub fn is_loopback(address: &str) -> bool {
    let host =
        address.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(address, |(host, _)| host);
    host.rsplit('.').next() == Some("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// As with kubectl, missing files are skipped.
fn default_files() -> Vec<PathBuf> {
    let files = match std::env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty()) {
        Some(paths) => std::env::split_paths(&paths).collect(),
        None => Vec::from_iter(std::env::home_dir().map(|home| home.join(".kube").join("config"))),
    };
    files.into_iter().filter(|file| file.exists()).collect()
}

fn describe_kubeconfig_error(error: &KubeconfigError, file: &std::path::Path) -> String {
    match error {
        // The parser's message quotes the file, which holds credentials.
        KubeconfigError::Parse(error) => {
            let line = error.location().map(|location| format!(":{}", location.line())).unwrap_or_default();
            format!("{}{line}: this is not a valid kubeconfig", file.display())
        }
        KubeconfigError::ReadConfig(error, _) => format!("cannot read the kubeconfig {}: {error}", file.display()),
        error => format!("{}: {error}", file.display()),
    }
}

pub(super) fn build_client(config: kube::Config) -> Result<kube::Client, ConnectError> {
    let plugin = config.auth_info.exec.clone();
    super::transport::client(config).map_err(|error| {
        ConnectError::Unavailable(match error {
            kube::Error::Auth(AuthError::AuthExecStart(error)) if let Some(plugin) = plugin => {
                let hint = plugin.install_hint.unwrap_or_else(|| "install it, or correct the kubeconfig".to_owned());
                let command = plugin.command.unwrap_or_default();
                format!("the credential plugin {command:?} cannot be started: {error}; {}", hint.trim())
            }
            _ if let Some(error) = credentials::auth_error(&error) => credentials::describe(error),
            // kube's message has the whole URL, with its password.
            kube::Error::ProxyProtocolUnsupported { proxy_url, .. }
            | kube::Error::ProxyProtocolDisabled { proxy_url, .. } => {
                let scheme = proxy_url.scheme_str().map_or("no scheme".to_owned(), |name| format!("the scheme {name}"));
                format!("the proxy's URL has {scheme}; write it with http://, https:// or socks5://")
            }
            error => format!("the cluster's settings cannot be used: {error}"),
        })
    })
}
