//! The commands: each is a struct of arguments and one function.

mod apply;
mod drive;
mod judge;
mod render;
mod status;
mod wait;

use clap::Subcommand;

use crate::args::{Format, Global};
use crate::exit::Exit;
use crate::output::{self, Output};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Check manifests, apply them, and follow them to a verdict
    #[command(after_help = "Example:\n  landfall apply -n shop -f deploy/ --timeout 10m")]
    Apply(apply::Args),
    /// Follow what another tool has applied to a verdict
    #[command(after_help = "Example:\n  landfall wait deployment/web job/migrate")]
    Wait(wait::Args),
    /// Show the state and the causes now; with no target, of the whole namespace
    #[command(after_help = "Example:\n  landfall status -n shop --watch")]
    Status(status::Args),
    /// Show the state and the causes of saved objects, with no cluster
    #[command(after_help = "Example:\n  kubectl get all,events -o yaml | landfall judge -f -")]
    Judge(judge::Args),
    /// Print the objects that the input holds, with no cluster
    #[command(after_help = "Example:\n  landfall render -R -f deploy/ -o json")]
    Render(render::Args),
}

impl Command {
    pub(crate) async fn run(self, global: Global) -> Exit {
        if global.output == Format::Yaml && !matches!(self, Self::Render(_)) {
            output::complain("only render prints YAML; use -o json");
            return Exit::Refused;
        }
        let mut output = match Output::open(&global) {
            Ok(output) => output,
            Err(message) => {
                output::complain(&message);
                return Exit::Refused;
            }
        };
        match self {
            Self::Apply(args) => apply::run(args, &global, &mut output).await,
            Self::Wait(args) => wait::run(args, &global, &mut output).await,
            Self::Status(args) => status::run(args, &global, &mut output).await,
            Self::Judge(args) => judge::run(&args, &mut output),
            Self::Render(args) => render::run(&args, &global, &mut output),
        }
    }
}
