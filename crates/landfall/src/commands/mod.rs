//! The commands: each is a struct of arguments and one function.

mod app;
mod apply;
mod cli;
mod confirm;
mod controller;
mod delete;
mod diff;
mod each_node;
mod judge;
mod listener;
mod logs;
mod manual;
mod operation;
mod plan_file;
mod releases;
mod remote;
mod render;
mod rollback;
mod run;
mod serve;
mod status;
mod test;
mod token;
mod wait;

use clap::Subcommand;

pub(crate) use self::cli::Cli;
use crate::args::{Format, Global};
use crate::exit::Exit;
use crate::output::{self, Output};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Apply manifests, wait for a verdict, and roll back on failure
    #[command(after_help = "Example:\n  landfall apply -n shop --release shop -f deploy/")]
    Apply(apply::Args),
    /// Show what an apply would change; exit 1 if there are changes
    #[command(after_help = "Example:\n  landfall diff -n shop --release shop -f deploy/")]
    Diff(diff::Args),
    /// Run the test hooks of a chart's release
    #[command(after_help = "Example:\n  landfall test shop --junit tests.xml")]
    Test(test::Args),
    /// Wait for a verdict on objects that another tool has applied
    #[command(after_help = "Example:\n  landfall wait deployment/web job/migrate")]
    Wait(wait::Args),
    /// Show the state and causes of objects, or of the whole namespace
    #[command(after_help = "Example:\n  landfall status -n shop --watch")]
    Status(status::Args),
    /// Show the logs of all pods of a workload, release or app
    #[command(after_help = "Example:\n  landfall logs deployment/web --follow --tail 20")]
    Logs(logs::Args),
    /// Run a command in the cluster, as if it were local
    #[command(after_help = run::AFTER_HELP)]
    Run(Box<run::Args>),
    /// Deploy, scale and configure an app from an image, without YAML
    #[command(subcommand, after_help = "Example:\n  landfall app deploy shop --image registry.example/shop:v2")]
    App(Box<app::Command>),
    /// List releases
    #[command(after_help = "Example:\n  landfall list -A")]
    List(releases::ListArgs),
    /// Show a release's revisions, or the manifests and values of one
    #[command(after_help = "Example:\n  landfall history shop")]
    History(releases::HistoryArgs),
    /// Roll a release back to an earlier revision
    #[command(after_help = "Example:\n  landfall rollback shop 4")]
    Rollback(rollback::Args),
    /// Delete releases or objects, and wait until they are gone
    #[command(after_help = "Example:\n  landfall delete shop --yes")]
    Delete(delete::Args),
    /// Show the state and causes of saved objects, without a cluster
    #[command(after_help = "Example:\n  kubectl get all,events -o yaml | landfall judge -f -")]
    Judge(judge::Args),
    /// Render the input and print its objects, without a cluster
    #[command(after_help = "Example:\n  landfall render -R -f deploy/ -o json")]
    Render(render::Args),
    /// Run or install the controller for DaemonJobs (a Job per node)
    #[command(subcommand, after_help = "Example:\n  landfall controller manifests --image IMAGE | landfall apply -f -")]
    Controller(controller::Command),
    /// Run jobs and notebooks on a server, with no access to its cluster
    #[command(
        subcommand,
        after_help = "Example:\n  landfall remote run --image python:3.13 --upload . -- python train.py"
    )]
    Remote(Box<remote::Command>),
    /// Serve an HTTP API and web page where users launch workloads
    #[command(after_help = "Example:\n  landfall serve -n notebooks --config serve.yaml")]
    Serve(serve::Args),
    /// Create, list and revoke tokens for the server
    #[command(subcommand, after_help = "Example:\n  landfall token create ci --expires 90d")]
    Token(token::Command),
    /// Print a shell completion script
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
            Self::History(args) => args.revision.is_some(),
            other => matches!(other, Self::Render(_) | Self::Controller(controller::Command::Manifests { .. })),
        };
        if global.output == Format::Yaml && !prints_manifests {
            output::print_error(
                "only render, app export, history REVISION and the manifests commands print YAML; use -o json",
            );
            return Exit::Refused;
        }
        let mut output = match Output::open(&global) {
            Ok(output) => output,
            Err(message) => {
                output::print_error(&message);
                return Exit::Refused;
            }
        };
        let only_prints = matches!(
            self,
            Self::Render(_)
                | Self::Judge(_)
                | Self::Status(_)
                | Self::List(_)
                | Self::History(_)
                | Self::Completions(_)
        );
        let result = match self {
            Self::Logs(args) => logs::run(args, &global, &mut output).await,
            Self::Run(args) => run::run(*args, &global, &mut output).await,
            Self::App(command) => command.run(&global, &mut output).await,
            Self::Controller(command) => Ok(command.run(&global, &mut output).await),
            Self::Serve(args) => Ok(serve::run(args, &global, &mut output).await),
            Self::Remote(command) => Ok(command.run(&mut output).await),
            Self::Token(command) => Ok(command.run(&mut output).await),
            Self::Apply(args) => apply::run(args, &global, &mut output).await,
            Self::Diff(args) => diff::run(args, &global, &mut output).await,
            Self::Test(args) => test::run(args, &global, &mut output).await,
            Self::List(args) => releases::list(args, &global, &mut output).await,
            Self::History(args) => releases::history(args, &global, &mut output).await,
            Self::Rollback(args) => rollback::run(args, &global, &mut output).await,
            Self::Delete(args) => delete::run(args, &global, &mut output).await,
            Self::Wait(args) => wait::run(args, &global, &mut output).await,
            Self::Status(args) => status::run(args, &global, &mut output).await,
            Self::Completions(args) => Ok(manual::completions(&args, &mut output)),
            Self::Man(args) => Ok(manual::man(&args)),
            Self::Judge(args) => judge::run(&args, &mut output),
            Self::Render(args) => Ok(render::run(&args, &global, &mut output)),
        };
        let exit = result.unwrap_or_else(|early| early.report(&mut output));
        output.flush();
        if (only_prints || prints_manifests) && output.has_failed() { Exit::Refused } else { exit }
    }
}
