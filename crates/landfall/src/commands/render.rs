//! `landfall render`

use landfall_engine::{Faults, Rendered};

use crate::args::{ChartArgs, Global, Input};
use crate::exit::Exit;
use crate::output::Output;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    chart: ChartArgs,
    /// The release's name, for a chart's templates
    #[arg(long, value_name = "NAME", default_value = "release-name")]
    release: String,
}

pub(super) fn run(args: &Args, global: &Global, output: &mut Output) -> Exit {
    let namespace = global.namespace.as_deref();
    let rendered = args.chart.chart(&args.input).and_then(|chart| match chart {
        Some(chart) => chart.render(&args.release, namespace),
        None => args.input.read().render(namespace),
    });
    print(rendered, output)
}

pub(super) fn print(rendered: Result<Vec<Rendered>, Faults>, output: &mut Output) -> Exit {
    match rendered {
        Ok(objects) => output.manifests(objects),
        Err(faults) => return output.refuse(faults),
    }
    Exit::Succeeded
}
