//! `landfall controller`

use std::net::SocketAddr;

use clap::Subcommand;
use landfall_controller::{Installation, Probes, serve_hook};
use landfall_engine::{Event, Fault, Faults, Manifests, Outcome};
use landfall_runtime::api::Api;
use tokio::net::TcpListener;

use super::listener;
use super::operation::{self, EarlyExit};
use crate::args::{Global, listen_address};
use crate::exit::Exit;
use crate::output::{self, ControllerLog, Output, Progress};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run the controller for all namespaces, or for one with -n
    #[command(after_help = "Example:\n  landfall controller run --listen :8080")]
    Run {
        #[command(flatten)]
        api_group: ApiGroupArgs,
        /// Serve /healthz, /readyz and /metrics on this address, like :8080 [default: off]
        #[arg(long, value_name = "ADDRESS", value_parser = listen_address)]
        listen: Option<SocketAddr>,
    },
    /// Print the DaemonJob CRD, and the controller's RBAC and Deployment
    #[command(after_help = "Example:\n  landfall controller manifests --image IMAGE | landfall apply -f -")]
    Manifests {
        #[command(flatten)]
        api_group: ApiGroupArgs,
        /// The controller's image
        #[arg(long, default_value = concat!("landfall:", env!("CARGO_PKG_VERSION")))]
        image: String,
        /// Confine the controller to its own namespace; its only permission outside it is to read nodes
        #[arg(long, requires = "namespace")]
        own_namespace: bool,
    },
    /// Serve Metacontroller's sync hook for DaemonJobs; needs no cluster
    #[command(after_help = "Example:\n  landfall controller hook --listen :8080")]
    Hook {
        /// The address to listen on, like :8080
        #[arg(long, value_name = "ADDRESS", value_parser = listen_address, default_value = "127.0.0.1:8080")]
        listen: SocketAddr,
    },
}

#[derive(clap::Args)]
pub(crate) struct ApiGroupArgs {
    /// The DaemonJobs' API group; other groups than the default use the schema of Metacontroller's ctl.example.com
    #[arg(long, default_value = landfall_controller::GROUP, value_parser = landfall_controller::check_group)]
    group: String,
}

impl Command {
    pub(super) async fn run(self, global: &Global, output: &mut Output) -> Exit {
        let result = match self {
            Self::Run { api_group, listen } => run_controller(&api_group.group, listen, global, output).await,
            Self::Hook { listen } => hook(listen, output).await,
            Self::Manifests { api_group, image, own_namespace } => {
                let mut installation = Installation::new(image).group(api_group.group).own_namespace(own_namespace);
                installation = global.namespace.iter().fold(installation, Installation::namespace);
                let objects = installation.manifests().and_then(|manifests: Manifests| manifests.render(None));
                Ok(super::render::print(objects, output))
            }
        };
        result.unwrap_or_else(|faults| output.refuse(faults))
    }
}

struct ProbesAndLog(Probes, ControllerLog);

impl Progress for ProbesAndLog {
    fn show(&mut self, event: &Event, output: &mut Output) {
        self.0.observe(event);
        self.1.show(event, output);
    }
}

async fn run_controller(
    group: &str,
    address: Option<SocketAddr>,
    global: &Global,
    output: &mut Output,
) -> Result<Exit, Faults> {
    let probes = Probes::default();
    if let Some(address) = address {
        tokio::spawn(probes.clone().serve(listen(address, output).await?));
    }
    let api = match Api::connect(&global.connection()).await {
        Ok(api) => api,
        Err(error) => return Ok(EarlyExit::from(error).report(output)),
    };
    let operation = landfall_controller::run(&api, group, probes.clone());
    let finished = operation::follow(operation, Box::new(ProbesAndLog(probes, ControllerLog)), None, output).await;
    if finished.verdict.outcome == Outcome::Interrupted {
        ControllerLog::print("stopped", output);
        return Ok(Exit::Succeeded);
    }
    output.verdict(&finished.verdict);
    Ok(finished.exit)
}

async fn hook(address: SocketAddr, output: &mut Output) -> Result<Exit, Faults> {
    let stop = async {
        operation::signal().await;
    };
    Ok(match serve_hook(listen(address, output).await?, stop).await {
        Ok(()) => Exit::Succeeded,
        Err(error) => {
            output::print_error(&format!("cannot serve: {error}"));
            Exit::Unknown
        }
    })
}

async fn listen(address: SocketAddr, output: &mut Output) -> Result<TcpListener, Fault> {
    let (listener, address) = listener::bind(address).await?;
    ControllerLog::print(&format!("listening on {address}"), output);
    Ok(listener)
}
