//! `landfall run`

use std::io::{ErrorKind, IsTerminal};

use landfall_engine::{Cluster, Console, Cpu, Memory, Outcome, PatienceRule, Run, Verdict};

use super::each_node;
use super::operation::{self, EarlyExit, Finished};
use crate::args::{EnvVar, Global, Pair, Timeout};
use crate::exit::Exit;
use crate::output::{self, Output, Spool};
use crate::terminal;

pub(super) const AFTER_HELP: &str = "\
Examples:
  landfall run --from shop -- ./manage.py migrate
  landfall run --image busybox -it -- sh
  landfall run --image busybox --each-node -- uname -r

Without --each-node, the exit code is the command's own, or:
  124  timed out
  125  the command could not be launched, or its result is unknown
  126  the program is not executable
  127  the program was not found";

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("pod").args(["image", "from"]).required(true).multiple(true))]
pub(crate) struct Args {
    /// The image to run the command in
    #[arg(long)]
    image: Option<String>,
    /// Copy the image, environment, volumes, ServiceAccount and placement of an app or a workload (KIND/NAME)
    #[arg(long, value_name = "TARGET")]
    from: Option<String>,
    /// The target's container whose command is replaced
    #[arg(short, long, value_name = "NAME", requires = "from")]
    container: Option<String>,
    /// Leave out the target's other containers
    #[arg(long, requires = "from")]
    no_sidecars: bool,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    nodes: each_node::Args,
}

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Set an environment variable; KEY alone copies it from your environment; may be repeated
    #[arg(short, long, value_name = "KEY=VALUE", value_parser = EnvVar::inheriting_parser())]
    env: Vec<EnvVar>,
    /// Forward standard input to the command
    #[arg(short = 'i', long = "stdin", visible_alias = "interactive")]
    has_input: bool,
    /// Allocate a terminal for the command
    #[arg(short, long)]
    tty: bool,
    /// Memory for the command, like 512MB
    #[arg(long, value_name = "SIZE")]
    memory: Option<Memory>,
    /// CPU for the command, like 0.5
    #[arg(long, value_name = "CORES")]
    cpu: Option<Cpu>,
    /// Run only on a node with this label; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',')]
    node_selector: Vec<Pair<String>>,
    /// Stop the command after this long
    #[arg(long, value_name = "DURATION", default_value = "none")]
    timeout: Timeout,
    /// How long to tolerate a cause, like unschedulable=10m; may be repeated
    #[arg(long, value_name = "CODE=DURATION", value_delimiter = ',')]
    patience: Vec<PatienceRule>,
    /// Do not delete the Job and its pod afterwards
    #[arg(long)]
    keep: bool,
    /// Return once the command has started, and print the Job's name
    #[arg(short, long, conflicts_with_all = ["has_input", "tty"])]
    detach: bool,
    /// The program and its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<String>,
}

impl Args {
    fn run(&self) -> Run {
        let run = self.image.iter().fold(self.options.run().no_sidecars(self.no_sidecars), Run::image);
        self.container.iter().fold(self.from.iter().fold(run, Run::from_target), Run::container)
    }
}

impl Options {
    /// As on Heroku, the command is interactive if a person is at the terminal.
    pub(super) async fn run_in_app(mut self, name: &str, global: &Global, output: &mut Output) -> Exit {
        if std::io::stdin().is_terminal() && std::io::stdout().is_terminal() && !self.detach && !output.is_json() {
            (self.has_input, self.tty) = (true, true);
        }
        run_once(self.run().from_target(name), &self, global, output).await
    }

    fn run(&self) -> Run {
        let mut run = Run::new(&self.command).timeout(self.timeout.0).keep(self.keep);
        run = self.memory.into_iter().fold(run, Run::memory);
        run = self.cpu.into_iter().fold(run, Run::cpu);
        run = self.patience.iter().copied().fold(run, Run::patience);
        run = self.node_selector.iter().fold(run, |run, Pair(key, value)| run.node_selector(key, value));
        if let Some(kind) = std::env::var("TERM").ok().filter(|_| self.tty) {
            run = run.terminal_type(kind);
        }
        self.env.iter().fold(run, |run, EnvVar(name, value)| run.env(name, value))
    }

    fn console(&self, output: &Output) -> Console {
        let mut console = Console::default().whole_characters(output.is_json());
        if self.has_input {
            console = console.input(tokio::io::stdin());
        }
        if self.tty { console.terminal(terminal::sizes()) } else { console }
    }
}

pub(super) async fn run(args: Args, global: &Global, output: &mut Output) -> Result<Exit, EarlyExit> {
    if args.nodes.each_node {
        return each_node::run(&args.nodes, args.run(), args.options.detach, global, output).await;
    }
    Ok(run_once(args.run(), &args.options, global, output).await)
}

async fn run_once(run: Run, args: &Options, global: &Global, output: &mut Output) -> Exit {
    let cluster = match Cluster::connect(global.connection()).await {
        Ok(cluster) => cluster,
        Err(error) => {
            output.end_of_run(&Verdict::from(error));
            return Exit::NotRun;
        }
    };
    let operation = if args.detach { cluster.launch(run) } else { cluster.run(run, args.console(output)) };
    if args.tty {
        // The remote shell would never exit after the local terminal is closed.
        let interrupter = operation.interrupter();
        tokio::spawn(async move {
            terminal::hangup().await;
            interrupter.interrupt();
        });
    }
    let (spool, is_written) = Spool::start();
    let mut progress = output.run_progress(&spool, args.tty && args.has_input);
    let Finished { verdict, exit, .. } =
        operation::follow_without_closing(operation, &mut *progress, None, output).await;
    spool.close();
    let is_cut_short = verdict.outcome == Outcome::Interrupted;
    let signal = tokio::select! {
        _ = is_written => None,
        () = tokio::time::sleep(std::time::Duration::from_secs(1)), if is_cut_short => None,
        exit = operation::signal() => Some(exit),
    };
    progress.close();
    output.end_of_run(&verdict);
    if let Some(job) = verdict.objects.first().filter(|_| args.detach && exit == Exit::Succeeded && !output.is_json()) {
        output.result(&format!("{}\n", job.object));
    }
    output.flush();
    match (signal, spool.failure()) {
        (Some(exit), _) => exit,
        (_, Some(ErrorKind::BrokenPipe)) => Exit::BrokenPipe,
        (_, Some(kind)) => {
            output::print_error(&format!("cannot write the output: {kind}"));
            Exit::NotRun
        }
        _ if output.has_failed() => Exit::NotRun,
        _ => Exit::of_run(&verdict, exit),
    }
}
