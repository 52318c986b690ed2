//! `landfall logs`

use std::time::Duration;

use landfall_core::duration;
use landfall_engine::{Cluster, LogOptions, Outcome, Selection};

use super::operation::{self, EarlyExit, Finished};
use crate::args::Global;
use crate::exit::Exit;
use crate::output::Output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// KIND/NAME, or the name of a release or an app
    #[arg(value_name = "TARGET", required_unless_present = "selector")]
    targets: Vec<String>,
    /// Select workloads and pods by label, like app=web
    #[arg(short = 'l', long, value_name = "LABEL")]
    selector: Option<String>,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Stream new lines, also of new pods and after restarts
    #[arg(short, long)]
    follow: bool,
    /// Show the previous log of each restarted container
    #[arg(short, long, conflicts_with = "follow")]
    previous: bool,
    /// Show only lines newer than this, like 10m
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    since: Option<Duration>,
    /// Start with the last N lines of each container
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = clap::value_parser!(i64).range(-1..))]
    tail: Option<i64>,
    /// Show only containers with this name
    #[arg(short, long, value_name = "NAME")]
    container: Option<String>,
    /// Prefix each line with its timestamp
    #[arg(long)]
    timestamps: bool,
}

pub(super) async fn run(args: Args, global: &Global, output: &mut Output) -> Result<Exit, EarlyExit> {
    let selection = args.targets.iter().fold(Selection::default(), Selection::target);
    show(args.selector.iter().fold(selection, Selection::labels), &args.options, global, output).await
}

pub(super) async fn show(
    selection: Selection,
    args: &Options,
    global: &Global,
    output: &mut Output,
) -> Result<Exit, EarlyExit> {
    let cluster = Cluster::connect(global.connection()).await?;
    let options = LogOptions::default().follow(args.follow).previous(args.previous);
    let options = args.since.into_iter().fold(options, LogOptions::since);
    // -1 means all lines, as in kubectl.
    let options = args.tail.and_then(|lines| lines.try_into().ok()).into_iter().fold(options, LogOptions::tail);
    let options = args.container.iter().fold(options, LogOptions::container);
    let Finished { verdict, exit, .. } =
        operation::follow(cluster.logs(selection, options), output.logs_progress(args.timestamps), None, output).await;
    match verdict.outcome {
        _ if output.has_failed() => return Ok(Exit::Refused),
        _ if output.is_output_closed() => return Ok(Exit::Succeeded),
        Outcome::Succeeded | Outcome::Interrupted => {}
        _ => output.verdict(&verdict),
    }
    Ok(exit)
}
