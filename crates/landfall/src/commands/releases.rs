//! `landfall list` and `landfall history`

use landfall_engine::{Cluster, Event, Operation, Outcome};

use super::operation::{self, EarlyExit};
use crate::args::Global;
use crate::exit::Exit;
use crate::output::{Output, Scope};

#[derive(clap::Args)]
pub(crate) struct ListArgs {
    /// List the releases in all namespaces
    #[arg(short = 'A', long)]
    all_namespaces: bool,
}

#[derive(clap::Args)]
pub(crate) struct HistoryArgs {
    /// The release's name
    name: String,
    /// Print this revision's manifests, and a chart's values
    pub(super) revision: Option<u32>,
    /// Do not mask the values of Secrets
    #[arg(long, requires = "revision")]
    show_secrets: bool,
}

pub(super) async fn list(args: ListArgs, global: &Global, output: &mut Output) -> Result<Exit, EarlyExit> {
    match args.all_namespaces {
        true => show(Cluster::all_releases, Scope::Cluster, global, output).await,
        false => show(Cluster::releases, Scope::Namespace, global, output).await,
    }
}

pub(super) async fn history(args: HistoryArgs, global: &Global, output: &mut Output) -> Result<Exit, EarlyExit> {
    let start = |cluster: &Cluster| match args.revision {
        Some(number) => cluster.revision(&args.name, number, args.show_secrets),
        None => cluster.history(&args.name),
    };
    show(start, Scope::Release, global, output).await
}

async fn show(
    start: impl FnOnce(&Cluster) -> Operation,
    scope: Scope,
    global: &Global,
    output: &mut Output,
) -> Result<Exit, EarlyExit> {
    let cluster = Cluster::connect(global.connection()).await?;
    let finished = operation::follow(start(&cluster), output.notes_progress(), None, output).await;
    output.revisions(&finished.revisions, scope);
    if finished.verdict.outcome != Outcome::Succeeded {
        output.verdict(&finished.verdict);
    } else if let Some(Event::Content(content)) = finished.answers.first() {
        output.revision_content(content);
    } else if finished.revisions.is_empty() {
        output.info("there are no releases");
    }
    Ok(finished.exit)
}
