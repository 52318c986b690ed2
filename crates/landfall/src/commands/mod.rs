//! The commands: each is a struct of arguments and one function.

mod app;
mod apply;
mod ask;
mod cli;
mod controller;
mod delete;
mod diff;
mod drive;
mod each_node;
mod judge;
mod listening;
mod logs;
mod manual;
mod releases;
mod render;
mod rollback;
mod run;
mod serve;
mod status;
mod token;
mod wait;

use clap::Subcommand;

pub(crate) use self::cli::Cli;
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
    /// Show the logs of all of a target's pods
    #[command(after_help = "Example:\n  landfall logs deployment/web --follow --tail 20")]
    Logs(logs::Args),
    /// Run a command in the cluster, as if it were a local one
    #[command(after_help = "Examples:\n  landfall run --from shop -- ./manage.py migrate\n  \
        landfall run --image busybox -it -- sh\n  landfall run --image busybox --each-node -- uname -r\n\n\
        On one pod it exits with the command's own code, or else:\n  \
        124  timed out    125  not launched, or its end is unknown    126  not executable    127  not found")]
    Run(Box<run::Args>),
    /// Deploy, scale and configure an app that is only an image
    #[command(subcommand, after_help = "Example:\n  landfall app deploy shop --image registry.example/shop:v2")]
    App(Box<app::Command>),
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
    /// Run or install the controller of DaemonJobs, which run a pod once on every node
    #[command(subcommand, after_help = "Example:\n  landfall controller manifests --image IMAGE | landfall apply -f -")]
    Controller(controller::Command),
    /// Serve an API and a page where many users launch workloads, and every result is kept
    #[command(after_help = "Example:\n  landfall serve -n notebooks --config serve.yaml")]
    Serve(serve::Args),
    /// Make, list and revoke the tokens of the server's users
    #[command(subcommand, after_help = "Example:\n  landfall token create ci --expires 90d")]
    Token(token::Command),
    /// Print the completions for a shell
    #[command(after_help = "Example:\n  source <(landfall completions bash)")]
    Completions(manual::CompletionArgs),
    /// Write the man pages
    #[command(after_help = "Example:\n  landfall man ~/.local/share/man/man1")]
    Man(manual::ManArgs),
}

impl Command {
    pub(crate) async fn run(self, global: Global) -> Exit {
        let prints_manifests = match &self {
            Self::App(command) => command.prints_manifests(),
            Self::Serve(args) => args.prints_manifests(),
            other => matches!(other, Self::Render(_) | Self::Controller(controller::Command::Manifests { .. })),
        };
        if global.output == Format::Yaml && !prints_manifests {
            output::complain("only render, app export and the manifests commands print YAML; use -o json");
            return Exit::Refused;
        }
        let mut output = match Output::open(&global) {
            Ok(output) => output,
            Err(message) => {
                output::complain(&message);
                return Exit::Refused;
            }
        };
        let exit = match self {
            Self::Logs(args) => logs::run(args, &global, &mut output).await,
            Self::Run(args) => run::run(*args, &global, &mut output).await,
            Self::App(command) => command.run(&global, &mut output).await,
            Self::Controller(command) => command.run(&global, &mut output).await,
            Self::Serve(args) => serve::run(args, &global, &mut output).await,
            Self::Token(command) => command.run(&mut output).await,
            Self::Apply(args) => apply::run(args, &global, &mut output).await,
            Self::Diff(args) => diff::run(args, &global, &mut output).await,
            Self::List(args) => releases::list(args, &global, &mut output).await,
            Self::History(args) => releases::history(args, &global, &mut output).await,
            Self::Rollback(args) => rollback::run(args, &global, &mut output).await,
            Self::Delete(args) => delete::run(args, &global, &mut output).await,
            Self::Wait(args) => wait::run(args, &global, &mut output).await,
            Self::Status(args) => status::run(args, &global, &mut output).await,
            Self::Completions(args) => manual::completions(&args, &mut output),
            Self::Man(args) => manual::man(&args),
            Self::Judge(args) => judge::run(&args, &mut output),
            Self::Render(args) => render::run(&args, &global, &mut output),
        };
        output.flush();
        exit
    }
}
