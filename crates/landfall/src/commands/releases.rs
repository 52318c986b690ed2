//! `landfall list` and `landfall history`

use landfall_engine::{Cluster, Operation, Outcome};

use super::operation;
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
}

pub(super) async fn list(args: ListArgs, global: &Global, output: &mut Output) -> Exit {
    match args.all_namespaces {
        true => show(Cluster::all_releases, Scope::Cluster, global, output).await,
        false => show(Cluster::releases, Scope::Namespace, global, output).await,
    }
}

pub(super) async fn history(args: HistoryArgs, global: &Global, output: &mut Output) -> Exit {
    show(|cluster| cluster.history(&args.name), Scope::Release, global, output).await
}

async fn show(start: impl FnOnce(&Cluster) -> Operation, scope: Scope, global: &Global, output: &mut Output) -> Exit {
    let cluster = match Cluster::connect(global.connection()).await {
        Ok(cluster) => cluster,
        Err(error) => return operation::exit_with(error, output),
    };
    let finished = operation::follow(start(&cluster), output.notes_progress(), None, output).await;
    output.revisions(&finished.revisions, scope);
    if finished.verdict.outcome != Outcome::Succeeded {
        output.verdict(&finished.verdict);
    } else if finished.revisions.is_empty() {
        output.info("there are no releases");
    }
    finished.exit
}
