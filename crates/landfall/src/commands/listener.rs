//! Binds the `--listen` address.

use std::net::SocketAddr;

use landfall_engine::Fault;
use tokio::net::TcpListener;

/// Also returns the bound address, which differs if the port is 0.
pub(super) async fn bind(address: SocketAddr) -> Result<(TcpListener, SocketAddr), Fault> {
    let refusal =
        |error| Fault::new(format!("cannot listen on {address}: {error}")).with_hint("choose another with --listen");
    let listener = TcpListener::bind(address).await.map_err(refusal)?;
    let bound = listener.local_addr().map_err(refusal)?;
    Ok((listener, bound))
}
