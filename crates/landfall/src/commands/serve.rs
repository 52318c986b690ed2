//! `landfall serve`

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Subcommand;
use landfall_runtime::api::Api;
use landfall_server::{Config, Installation, OpenError, Server};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use super::listener;
use super::operation::{self, EarlyExit};
use super::token::DatabaseArgs;
use crate::args::{Global, listen_address};
use crate::exit::Exit;
use crate::output::Output;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// The address to listen on, like :8080 for all interfaces; plain HTTP, so put TLS in front of it
    #[arg(long, value_name = "ADDRESS", value_parser = listen_address, default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// Reach services at their pods' IPs, as from inside the cluster [default: through the API server]
    #[arg(long)]
    dial_pods: bool,
    #[command(flatten)]
    database: DatabaseArgs,
    /// A YAML file with profiles, allowed images, limits and templates
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Print manifests that run the server, with least-privilege RBAC
    #[command(
        after_help = "Example:\n  landfall serve manifests --image IMAGE --config serve.yaml |\n    landfall apply -f -"
    )]
    Manifests {
        /// The server's image
        #[arg(long, default_value = concat!("landfall:", env!("CARGO_PKG_VERSION")))]
        image: String,
        /// Run two replicas on the PostgreSQL in this Secret's "url" key [default: one, with SQLite on a PVC]
        #[arg(long, value_name = "NAME")]
        database_secret: Option<String>,
        /// A Secret with environment variables for the server: its OpenID Connect and S3 credentials
        #[arg(long, value_name = "NAME")]
        env_secret: Option<String>,
    },
}

impl Args {
    pub(super) fn prints_manifests(&self) -> bool {
        self.command.is_some()
    }
}

pub(super) async fn run(mut args: Args, global: &Global, output: &mut Output) -> Exit {
    let config = match args.config.as_deref().map(Config::read).transpose() {
        Ok(config) => config.unwrap_or_default(),
        Err(faults) => return output.refuse(faults),
    };
    let Some(Command::Manifests { image, database_secret, env_secret }) = args.command.take() else {
        return serve(&args, config, global, output)
            .await
            .unwrap_or_else(|error| super::token::report_error(error, output));
    };
    let installation = Installation { image, namespace: global.namespace.clone(), database_secret, env_secret, config };
    super::render::print(installation.manifests().and_then(|manifests| manifests.render(None)), output)
}

async fn serve(args: &Args, config: Config, global: &Global, output: &mut Output) -> Result<Exit, OpenError> {
    let database = args.database.resolve()?;
    let api = match Api::connect(&global.connection()).await {
        Ok(api) => api,
        Err(error) => return Ok(EarlyExit::from(error).report(output)),
    };
    let (listener, address) = listener::bind(args.listen).await?;
    let server = Server::open(&database, config).await?.dial_pods(args.dial_pods);
    start_logging(output.is_json() || !std::io::stderr().is_terminal());
    tracing::info!(%database, namespace = api.namespace(), "listening on http://{address}");
    if !server.can_anyone_sign_in().await? {
        tracing::warn!(
            "nobody can sign in yet; create a token with: landfall token create NAME{}",
            args.database.flag()
        );
    }
    let stop = async {
        operation::signal().await;
    };
    server.run(&api, listener, stop).await.map_err(OpenError::Unreachable)?;
    tracing::info!("stopped; the workloads keep running");
    Ok(Exit::Succeeded)
}

/// Dependencies' logs are filtered out: they may quote requests to the cluster.
fn start_logging(is_json: bool) {
    let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(std::io::stderr);
    let lines = if is_json { lines.json().flatten_event(true).boxed() } else { lines.boxed() };
    let own = Targets::new().with_targets(["landfall::", "landfall_server"].map(|name| (name, tracing::Level::INFO)));
    // Cannot fail: nothing else sets a subscriber.
    let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(lines).with(own));
}
