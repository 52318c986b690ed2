//! `landfall run --each-node`

use std::path::PathBuf;

use clap::ValueEnum;
use landfall_engine::{Cluster, EachNode, Fault, Faults, OnFailure, Outcome, Parallelism, Run, Toleration};

use super::confirm::Prompt;
use super::operation::{self, EarlyExit, Finished};
use crate::args::{Global, Timeout};
use crate::exit::Exit;
use crate::output::{EachNodeProgress, Output};

#[derive(clap::Args)]
#[group(id = "on_each_node")]
#[command(next_help_heading = "On every node")]
pub(super) struct Args {
    /// Run once on every eligible node; exit codes are those of apply
    #[arg(long, conflicts_with_all = ["has_input", "tty"])]
    pub(super) each_node: bool,
    /// Run only on this node; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',', requires = "each_node")]
    node: Vec<String>,
    /// Tolerate a taint: KEY, KEY=VALUE, either with :EFFECT, or all; may be repeated
    #[arg(long, value_name = "TAINT", value_delimiter = ',', requires = "each_node")]
    tolerate: Vec<Toleration>,
    /// How many nodes run at once, like 2 or 25% [default: all]
    #[arg(long, value_name = "N", requires = "each_node", conflicts_with = "detach")]
    parallelism: Option<Parallelism>,
    /// Start no more nodes after this many have failed
    #[arg(long, value_name = "N", requires = "each_node", conflicts_with = "detach")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    max_failures: Option<u32>,
    /// What to do at the first failure or at --max-failures; pause asks [default: continue; stop with --max-failures]
    #[arg(long, value_name = "POLICY", requires = "each_node", conflicts_with = "detach")]
    on_failure: Option<Policy>,
    /// How many times to retry on a node that fails [default: 0]
    #[arg(long, value_name = "N", requires = "each_node")]
    retries: Option<u32>,
    /// Timeout for each node, including its retries
    #[arg(long, value_name = "DURATION", requires = "each_node")]
    node_timeout: Option<Timeout>,
    /// Skip a node that stays unavailable, instead of failing
    #[arg(long, requires = "each_node")]
    skip_unavailable: bool,
    /// Run in the host's namespaces, privileged and as root; the image needs nsenter
    #[arg(long, requires = "each_node")]
    host: bool,
    /// Save each node's output as NODE.log in this folder
    #[arg(long, value_name = "FOLDER", requires = "each_node", conflicts_with = "detach")]
    output_dir: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Policy {
    Continue,
    Stop,
    Pause,
}

impl Args {
    fn options(&self) -> Result<EachNode, Faults> {
        let on_failure = match (self.on_failure, self.max_failures) {
            (None | Some(Policy::Continue), None) => OnFailure::Continue,
            (Some(Policy::Continue), Some(_)) => {
                return Err(Fault::new("--max-failures contradicts --on-failure continue")
                    .with_hint("leave one out")
                    .into());
            }
            (None | Some(Policy::Stop), limit) => OnFailure::Stop(limit.unwrap_or(1)),
            (Some(Policy::Pause), limit) => OnFailure::Pause(limit.unwrap_or(1)),
        };
        let mut each =
            EachNode::default().on_failure(on_failure).skip_unavailable(self.skip_unavailable).host(self.host);
        each = self.node.iter().fold(each, EachNode::node);
        each = self.tolerate.iter().cloned().fold(each, EachNode::tolerate);
        each = self.parallelism.into_iter().fold(each, EachNode::parallelism);
        Ok(each.retries(self.retries.unwrap_or(0)).node_timeout(self.node_timeout.and_then(|timeout| timeout.0)))
    }
}

pub(super) async fn run(
    args: &Args,
    run: Run,
    is_detached: bool,
    global: &Global,
    output: &mut Output,
) -> Result<Exit, EarlyExit> {
    let each = args.options()?;
    let mut progress = EachNodeProgress::new(output, args.output_dir.as_deref())?;
    let cluster = Cluster::connect(global.connection()).await?;
    let operation = cluster.run_on_each_node(run, each.detach(is_detached).whole_characters(output.is_json()));
    let Finished { verdict, exit, .. } =
        operation::follow_without_closing(operation, &mut progress, Some(Prompt::StandardInput), output).await;
    let is_output_saved = progress.end(&verdict, output);
    if verdict.outcome == Outcome::Succeeded && (!is_output_saved || output.has_failed()) {
        Ok(Exit::Unknown)
    } else {
        Ok(exit)
    }
}
