//! `landfall apply`

use landfall_engine::{ApplyOptions, Cluster};

use super::drive;
use crate::args::{Global, Input, Judging, Timeout, input_is_required};
use crate::exit::Exit;
use crate::output::Output;

#[derive(clap::Args)]
#[command(group = input_is_required())]
pub(crate) struct Args {
    /// Label the objects as those of this release
    #[arg(long, value_name = "NAME")]
    release: Option<String>,
    /// How long the whole operation may take, or none
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    timeout: Timeout,
    /// Succeed as soon as everything is written
    #[arg(long)]
    no_wait: bool,
    /// Leave the objects as they are after a failure
    #[arg(long)]
    no_rollback: bool,
    /// Make the namespaces that do not exist
    #[arg(long)]
    create_namespace: bool,
    /// Take over fields that another manager has set
    #[arg(long)]
    force_conflicts: bool,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    judging: Judging,
}

pub(super) async fn run(args: Args, global: &Global, output: &mut Output) -> Exit {
    let manifests = args.input.read();
    let cluster = match Cluster::connect(global.connection()).await {
        Ok(cluster) => cluster,
        Err(error) => {
            return match manifests.check() {
                Ok(()) => drive::at_once(error, output),
                Err(faults) => drive::at_once(faults, output),
            };
        }
    };
    let options = ApplyOptions::default()
        .wait(args.judging.options().timeout(args.timeout.0))
        .no_wait(args.no_wait)
        .create_namespace(args.create_namespace)
        .force_conflicts(args.force_conflicts);
    drive::to_the_end(cluster.apply(manifests, args.release.into_iter().fold(options, ApplyOptions::release)), output)
        .await
}
