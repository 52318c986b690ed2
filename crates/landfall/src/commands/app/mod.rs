//! `landfall app`

mod config;
mod deploy;
mod schedule;
mod settings;

use std::io::Read;
use std::path::Path;

use clap::Subcommand;
use landfall_core::app::selector_of_type;
use landfall_engine::{
    AppChange, AppView, ApplyOptions, Cluster, Event, Fault, Faults, Operation, Outcome, Process, Selection,
};

use super::confirm::Prompt;
use super::operation::{self, EarlyExit, Finished};
use super::{logs, run};
use crate::args::{AutoRollbackArgs, Global, RolloutArgs};
use crate::exit::Exit;
use crate::output::Output;

/// More than a Secret can hold.
const MAX_FILE_BYTES: u64 = 2 << 20;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Create or update an app from an image
    #[command(
        after_help = "Example:\n  landfall app deploy shop --image registry.example/shop:v2 --procfile Procfile\n\nA setting that is not given stays as it is."
    )]
    Deploy(Box<deploy::Args>),
    /// List the apps in the namespace
    #[command(after_help = "Example:\n  landfall app list")]
    List,
    /// Show an app's image, URLs and settings
    #[command(after_help = "Example:\n  landfall app info shop")]
    Info(NameArgs),
    /// Show the logs of an app, or of one process type or scheduled command
    #[command(after_help = "Example:\n  landfall app logs shop web --follow")]
    Logs {
        /// The app's name
        name: String,
        /// A process type, a scheduled command, or release [default: all]
        #[arg(value_name = "TYPE")]
        kind: Option<String>,
        #[command(flatten)]
        options: logs::Options,
    },
    /// Run a command with the app's image and config; interactive in a terminal
    #[command(after_help = "Example:\n  landfall app run shop -- ./manage.py shell")]
    Run {
        /// The app's name
        name: String,
        #[command(flatten)]
        options: run::Options,
    },
    /// Set, remove or list scheduled commands
    #[command(after_help = "Example:\n  landfall app schedule shop tidy --cron '0 3 * * *' --command bin/tidy")]
    Schedule(schedule::Args),
    /// Set or show the replicas of each process type, or their autoscaling range
    #[command(after_help = "Example:\n  landfall app scale shop web=2..10 worker=2")]
    Scale(settings::Scale),
    /// Set or show the memory and CPU of each process type
    #[command(after_help = "Example:\n  landfall app limits shop web=512MB --cpu web=0.5")]
    Limits(settings::Limits),
    /// Set or show the app's node selector
    #[command(after_help = "Example:\n  landfall app placement shop disk=ssd zone-")]
    Placement(settings::Placement),
    /// Set, unset, list or import config variables
    #[command(after_help = "Example:\n  landfall app config shop set LOG_LEVEL=debug")]
    Config(config::Args),
    /// Show each pod's state and cause, and each scheduled command's last result
    #[command(after_help = "Example:\n  landfall app ps shop")]
    Ps(NameArgs),
    /// Restart processes, starting new pods before stopping old ones
    #[command(after_help = "Example:\n  landfall app restart shop worker")]
    Restart(settings::Restart),
    /// Scale every process type to zero, and remember the replica counts
    #[command(after_help = "Example:\n  landfall app stop shop")]
    Stop(StopStartArgs),
    /// Restore the replica counts of a stopped app
    #[command(after_help = "Example:\n  landfall app start shop")]
    Start(StopStartArgs),
    /// Print the app as manifests, with config values unless on a terminal
    #[command(after_help = "Example:\n  landfall app export shop >shop.yaml")]
    Export(NameArgs),
}

#[derive(clap::Args)]
pub(crate) struct NameArgs {
    /// The app's name
    name: String,
}

#[derive(clap::Args)]
pub(crate) struct StopStartArgs {
    /// The app's name
    name: String,
    #[command(flatten)]
    rollout: AppRolloutArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Rollout")]
struct AppRolloutArgs {
    /// Take over existing objects with the same names as the app's
    #[arg(long)]
    adopt: bool,
    /// Take over fields that another field manager has set
    #[arg(long)]
    force_conflicts: bool,
    /// Stop a release command that is still running
    #[arg(long)]
    replace_running: bool,
    /// Delete the disks that the app no longer has
    #[arg(long)]
    delete_data: bool,
    #[command(flatten)]
    auto_rollback: AutoRollbackArgs,
    #[command(flatten)]
    rollout: RolloutArgs,
}

struct Context<'a> {
    global: &'a Global,
    output: &'a mut Output,
    has_read_stdin: bool,
    options: ApplyOptions,
}

impl Command {
    pub(super) fn prints_manifests(&self) -> bool {
        matches!(self, Self::Export(_))
    }

    pub(super) async fn run(self, global: &Global, output: &mut Output) -> Result<Exit, EarlyExit> {
        let app = Context { global, output, has_read_stdin: false, options: ApplyOptions::default() };
        match self {
            Self::List => app.query(Cluster::apps, |output, apps, _| output.apps(apps)).await,
            Self::Info(args) => app.show(&args.name, Output::app_info).await,
            Self::Logs { name, kind, options } => {
                let selection = match kind {
                    Some(kind) => Selection::default().labels(selector_of_type(&name, &kind)),
                    None => Selection::default().target(&name),
                };
                logs::show(selection, &options, global, app.output).await
            }
            Self::Run { name, options } => Ok(options.run_in_app(&name, global, app.output).await),
            Self::Schedule(args) => args.run(app).await,
            Self::Deploy(args) => args.run(app).await,
            Self::Scale(args) => args.run(app).await,
            Self::Limits(args) => args.run(app).await,
            Self::Placement(args) => args.run(app).await,
            Self::Config(args) => args.run(app).await,
            Self::Restart(args) => args.run(app).await,
            Self::Stop(args) => app.change(&args.name, AppChange::stop(), &args.rollout).await,
            Self::Start(args) => app.change(&args.name, AppChange::start(), &args.rollout).await,
            Self::Ps(args) => {
                let print = |output: &mut Output, apps: &[AppView], processes: &[Process]| {
                    apps.iter().for_each(|app| output.processes(app, processes))
                };
                app.query(|cluster| cluster.processes(&args.name), print).await
            }
            Self::Export(args) => app.show(&args.name, |output, app| output.manifests(app.manifests())).await,
        }
    }
}

impl Context<'_> {
    async fn change(self, name: &str, change: AppChange, args: &AppRolloutArgs) -> Result<Exit, EarlyExit> {
        let prompt = args.rollout.confirm.then(|| Prompt::for_confirmation(self.has_read_stdin)).transpose()?;
        let options =
            self.options.delete_data(args.delete_data).adopt(args.adopt).force_conflicts(args.force_conflicts);
        let options =
            args.rollout.options(args.auto_rollback.options(options.replace_running(args.replace_running)))?;
        self.output.has_logs = args.rollout.logs;
        let cluster = Cluster::connect(self.global.connection()).await?;
        Ok(operation::run_to_verdict(cluster.change_app(name, change, options), prompt, self.output).await)
    }

    async fn show(self, name: &str, print: impl FnOnce(&mut Output, &AppView)) -> Result<Exit, EarlyExit> {
        self.query(|cluster| cluster.app(name), |output, apps, _| apps.first().map_or((), |app| print(output, app)))
            .await
    }

    async fn query(
        self,
        start: impl FnOnce(&Cluster) -> Operation,
        print: impl FnOnce(&mut Output, &[AppView], &[Process]),
    ) -> Result<Exit, EarlyExit> {
        let cluster = Cluster::connect(self.global.connection()).await?;
        let Finished { verdict, exit, answers, .. } =
            operation::follow(start(&cluster), self.output.notes_progress(), None, self.output).await;
        let (mut apps, mut processes) = (Vec::new(), Vec::new());
        for answer in answers {
            match answer {
                Event::App(app) => apps.push(*app),
                Event::Process(process) => processes.push(process),
                _ => {}
            }
        }
        match verdict.outcome {
            Outcome::Succeeded => print(self.output, &apps, &processes),
            _ => self.output.verdict(&verdict),
        }
        Ok(if self.output.has_failed() { Exit::Refused } else { exit })
    }

    /// Reads standard input for `-`. `parse` gets the file's name and contents.
    fn read_file<T>(&mut self, path: &Path, parse: fn(&str, &[u8]) -> Result<T, Faults>) -> Result<T, Faults> {
        self.has_read_stdin |= path.as_os_str() == "-";
        let (name, source): (String, std::io::Result<Box<dyn Read>>) = match path.to_str() {
            Some("-") => ("stdin".to_owned(), Ok(Box::new(std::io::stdin()))),
            _ => (path.display().to_string(), std::fs::File::open(path).map(|file| Box::new(file) as _)),
        };
        let mut bytes = Vec::new();
        let fault = match source.and_then(|source| source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
            Ok(length) if length as u64 <= MAX_FILE_BYTES => return parse(&name, &bytes),
            Ok(_) => Fault::new("it is larger than 2 MiB").with_hint("check that it is the right file"),
            Err(error) => Fault::new(format!("it cannot be read: {error}")).with_hint("check the path"),
        };
        Err(fault.in_file(name).into())
    }
}
