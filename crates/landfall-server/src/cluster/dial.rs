//! Connecting to a service's pod.

use landfall_core::object::Object;
use landfall_core::resource::Resource;
use landfall_core::secrets;
use landfall_runtime::api::{Error, REQUEST_TIMEOUT, Request};
use tokio::io::DuplexStream;
use tokio::net::TcpStream;
use tokio_util::either::Either;

use super::Cluster;
use crate::workload::{JUPYTER_TOKEN, MAIN_CONTAINER, WORKLOAD};

#[derive(Debug, thiserror::Error)]
pub(crate) enum DialError {
    #[error("the server cannot reach it through the cluster: {0}")]
    Cluster(#[from] Error),
    #[error("its program is not running at the moment")]
    NoPod,
    #[error("its program does not answer; check that it serves HTTP on the service's port")]
    NoAnswer,
    #[error("its program is too busy to answer")]
    TooSlow,
}

impl Cluster {
    /// The pod is looked up each time, since its IP may go to another user's pod once it has ended.
    pub(crate) async fn dial(&self, namespace: &str, id: &str) -> Result<Either<TcpStream, DuplexStream>, DialError> {
        let pod = self.running_pod(namespace, id).await?;
        let ports =
            pod.at("spec.containers").find("name", MAIN_CONTAINER).and_then(|main| main.key("ports").items().next());
        let port =
            ports.and_then(|port| u16::try_from(port.key("containerPort").count()).ok()).ok_or(DialError::NoPod)?;
        if self.dials_pods {
            let stream =
                tokio::time::timeout(REQUEST_TIMEOUT, TcpStream::connect((pod.at("status.podIP").text(), port))).await;
            let stream = stream.ok().and_then(Result::ok).ok_or(DialError::NoAnswer)?;
            return stream.set_nodelay(true).map(|()| Either::Left(stream)).map_err(|_| DialError::NoAnswer);
        }
        let request =
            Request::object(&Resource::pods(), Some(namespace), pod.name()).below("portforward").with("ports", port);
        Ok(Either::Right(self.session.api.forward_port(&request, REQUEST_TIMEOUT).await?))
    }

    pub(crate) async fn jupyter_token(&self, namespace: &str, id: &str) -> Result<Option<String>, DialError> {
        let pod = self.running_pod(namespace, id).await?;
        let main = pod.at("spec.containers").find("name", MAIN_CONTAINER);
        let Some(source) = main.and_then(|main| main.key("envFrom").items().next()) else { return Ok(None) };
        let request = Request::object(&Resource::secrets(), Some(namespace), source.at("secretRef.name").text());
        let secret = self.session.api.call(&request, REQUEST_TIMEOUT).await?.object()?;
        let token = secret.at("data").key(JUPYTER_TOKEN).nonempty().and_then(secrets::decode);
        Ok(token.and_then(|token| String::from_utf8(token).ok()))
    }

    async fn running_pod(&self, namespace: &str, id: &str) -> Result<Object, DialError> {
        let request =
            Request::collection(&Resource::pods(), Some(namespace)).with("labelSelector", format!("{WORKLOAD}={id}"));
        let pods = self.session.api.call(&request, REQUEST_TIMEOUT).await?.object()?;
        let mut pods = pods.at("items").items().map(|pod| Object::new(pod.0.clone()));
        pods.find(|pod| pod.at("status.phase").text() == "Running" && !pod.is_terminating()).ok_or(DialError::NoPod)
    }
}
