//! `landfall logs`

use std::time::Duration;

use landfall_core::duration;
use landfall_engine::{Cluster, LogOptions, Outcome, Selection};

use super::drive::{self, Ending};
use crate::args::Global;
use crate::exit::Exit;
use crate::output::Output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// KIND/NAME as kubectl takes it, or the name of a release or an app
    #[arg(value_name = "TARGET", required_unless_present = "selector")]
    targets: Vec<String>,
    /// The workloads and pods that match this label selector
    #[arg(short = 'l', long, value_name = "LABEL")]
    selector: Option<String>,
    /// Go on with new lines, new pods and restarts
    #[arg(short, long)]
    follow: bool,
    /// Show the last ended run of each container that has restarted
    #[arg(short, long, conflicts_with = "follow")]
    previous: bool,
    /// Leave out the lines that are older than this, like 10m
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    since: Option<Duration>,
    /// Start with the last N lines of each container
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = clap::value_parser!(i64).range(-1..))]
    tail: Option<i64>,
    /// Show only the containers of this name
    #[arg(short, long, value_name = "NAME")]
    container: Option<String>,
    /// Put its time before each line
    #[arg(long)]
    timestamps: bool,
}

pub(super) async fn run(args: Args, global: &Global, output: &mut Output) -> Exit {
    let cluster = match Cluster::connect(global.connection()).await {
        Ok(cluster) => cluster,
        Err(error) => return drive::at_once(error, output),
    };
    let selection = args.targets.iter().fold(Selection::default(), Selection::target);
    let selection = args.selector.iter().fold(selection, Selection::labels);
    let options = LogOptions::default().follow(args.follow).previous(args.previous);
    let options = args.since.into_iter().fold(options, LogOptions::since);
    // To kubectl, -1 is all of them.
    let options = args.tail.and_then(|lines| lines.try_into().ok()).into_iter().fold(options, LogOptions::tail);
    let options = args.container.iter().fold(options, LogOptions::container);
    let Ending { verdict, exit, .. } =
        drive::follow(cluster.logs(selection, options), output.logs(args.timestamps), None, output).await;
    match verdict.outcome {
        _ if output.has_failed() => return Exit::Refused,
        _ if output.has_lost_its_reader() => return Exit::Succeeded,
        Outcome::Succeeded | Outcome::Interrupted => {}
        _ => output.verdict(&verdict),
    }
    exit
}
