//! The commands: each is a struct of arguments and one function.

mod apply;
mod ask;
mod delete;
mod diff;
mod drive;
mod judge;
mod releases;
mod render;
mod rollback;
mod status;
mod wait;

use clap::Subcommand;

use crate::args::{Format, Global};
use crate::exit::Exit;
use crate::output::{self, Output};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Check manifests, apply them, follow them to a verdict, and undo a failure
    #[command(after_help = "Example:\n  landfall apply -n shop --release shop -f deploy/")]
    Apply(apply::Args),
    /// Show what an apply would change; exits 1 if that is anything
    #[command(after_help = "Example:\n  landfall diff -n shop --release shop -f deploy/")]
    Diff(diff::Args),
    /// Follow what another tool has applied to a verdict
    #[command(after_help = "Example:\n  landfall wait deployment/web job/migrate")]
    Wait(wait::Args),
    /// Show the state and the causes now; with no target, of the whole namespace
    #[command(after_help = "Example:\n  landfall status -n shop --watch")]
    Status(status::Args),
    /// List the releases
    #[command(after_help = "Example:\n  landfall list -A")]
    List(releases::ListArgs),
    /// Show a release's revisions
    #[command(after_help = "Example:\n  landfall history shop")]
    History(releases::HistoryArgs),
    /// Bring back an earlier revision of a release
    #[command(after_help = "Example:\n  landfall rollback shop 4")]
    Rollback(rollback::Args),
    /// Delete releases or objects, and wait until they are gone
    #[command(after_help = "Example:\n  landfall delete shop --yes")]
    Delete(delete::Args),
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
            Self::Diff(args) => diff::run(args, &global, &mut output).await,
            Self::List(args) => releases::list(args, &global, &mut output).await,
            Self::History(args) => releases::history(args, &global, &mut output).await,
            Self::Rollback(args) => rollback::run(args, &global, &mut output).await,
            Self::Delete(args) => delete::run(args, &global, &mut output).await,
            Self::Wait(args) => wait::run(args, &global, &mut output).await,
            Self::Status(args) => status::run(args, &global, &mut output).await,
            Self::Judge(args) => judge::run(&args, &mut output),
            Self::Render(args) => render::run(&args, &global, &mut output),
        }
    }
}
