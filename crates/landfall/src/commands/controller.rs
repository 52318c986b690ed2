//! `landfall controller`

use std::net::SocketAddr;

use clap::Subcommand;
use landfall_controller::{Installation, Probes, serve_hook};
use landfall_engine::{Event, Fault, Faults, Manifests, Outcome};
use landfall_runtime::api::Api;
use tokio::net::TcpListener;

use super::{drive, listening};
use crate::args::{Global, listen_address};
use crate::exit::Exit;
use crate::output::{self, Journal, Output, Progress};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Serve DaemonJobs: those of every namespace, or with -n of one
    #[command(after_help = "Example:\n  landfall controller run --listen :8080")]
    Run {
        #[command(flatten)]
        kind: Kind,
        /// Serve /healthz, /readyz and /metrics here, like :8080 [default: nowhere]
        #[arg(long, value_name = "ADDRESS", value_parser = listen_address)]
        listen: Option<SocketAddr>,
    },
    /// Print the DaemonJob's definition, and the controller's rights and Deployment
    #[command(
        after_help = "Example:\n  landfall controller manifests --image registry.example/landfall:1 | landfall apply -f -"
    )]
    Manifests {
        #[command(flatten)]
        kind: Kind,
        /// The controller's image
        #[arg(long, default_value = concat!("landfall:", env!("CARGO_PKG_VERSION")))]
        image: String,
        /// Serve only the namespace that the controller is in, with rights only there and to read nodes
        #[arg(long, requires = "namespace")]
        own_namespace: bool,
    },
    /// Answer Metacontroller's sync requests for DaemonJobs, with no cluster
    #[command(after_help = "Example:\n  landfall controller hook --listen :8080")]
    Hook {
        /// Where to listen, like :8080
        #[arg(long, value_name = "ADDRESS", value_parser = listen_address, default_value = "127.0.0.1:8080")]
        listen: SocketAddr,
    },
}

#[derive(clap::Args)]
pub(crate) struct Kind {
    /// The API group of the DaemonJobs; any other than Landfall's is read as Metacontroller's ctl.example.com is
    #[arg(long, default_value = landfall_controller::GROUP, value_parser = landfall_controller::check_group)]
    group: String,
}

impl Command {
    pub(super) async fn run(self, global: &Global, output: &mut Output) -> Exit {
        let result = match self {
            Self::Run { kind, listen } => control(&kind.group, listen, global, output).await,
            Self::Hook { listen } => hook(listen, output).await,
            Self::Manifests { kind, image, own_namespace } => {
                let mut installation = Installation::new(image).group(kind.group).own_namespace(own_namespace);
                installation = global.namespace.iter().fold(installation, Installation::namespace);
                let objects = installation.manifests().and_then(|manifests: Manifests| manifests.render(None));
                objects.map(|objects| super::render::print(objects, output))
            }
        };
        result.unwrap_or_else(|faults| {
            output.refuse(faults);
            Exit::Refused
        })
    }
}

/// Passes each event to the probes as well as to the log.
struct Observed(Probes, Journal);

impl Progress for Observed {
    fn show(&mut self, event: &Event, output: &mut Output) {
        self.0.observe(event);
        self.1.show(event, output);
    }
}

async fn control(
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
        Err(error) => return Ok(drive::at_once(error, output)),
    };
    let operation = landfall_controller::run(&api, group, probes.clone());
    let ending = drive::follow(operation, Box::new(Observed(probes, Journal)), None, output).await;
    if ending.verdict.outcome == Outcome::Interrupted {
        Journal::say("stopped", output);
        return Ok(Exit::Succeeded);
    }
    output.verdict(&ending.verdict);
    Ok(ending.exit)
}

async fn hook(address: SocketAddr, output: &mut Output) -> Result<Exit, Faults> {
    let stop = async {
        drive::signal().await;
    };
    Ok(match serve_hook(listen(address, output).await?, stop).await {
        Ok(()) => Exit::Succeeded,
        Err(error) => {
            output::complain(&format!("cannot serve: {error}"));
            Exit::Unknown
        }
    })
}

async fn listen(address: SocketAddr, output: &mut Output) -> Result<TcpListener, Fault> {
    let (listener, address) = listening::bind(address).await?;
    Journal::say(&format!("listening on {address}"), output);
    Ok(listener)
}
