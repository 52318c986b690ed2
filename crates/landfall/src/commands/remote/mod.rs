//! `landfall remote`

mod follow;
mod launch;
mod login;

use std::path::PathBuf;
use std::time::Duration;

use clap::Subcommand;
use landfall_client::{Client, Error, Login, Workload};
use landfall_engine::Fault;
use tokio::time::Instant;

use self::follow::Seen;
use crate::exit::Exit;
use crate::output::{self, Output};

const FIRST_CONTACT_TIMEOUT: Duration = Duration::from_secs(8);
/// Long enough for a server that has answered before to be restarted or upgraded.
const OUTAGE_TIMEOUT: Duration = Duration::from_secs(600);
const RETRY_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Sign in to a server through your browser
    #[command(
        after_help = "Example:\n  landfall remote login https://landfall.example\n\nScripts can set LANDFALL_SERVER and LANDFALL_TOKEN instead."
    )]
    Login(login::Args),
    /// Run a command or a notebook, with its output and its exit code
    #[command(after_help = launch::RUN_HELP)]
    Run(launch::RunArgs),
    /// Start a service, such as JupyterLab, and print its URL
    #[command(after_help = "Example:\n  landfall remote start lab --image jupyter/base-notebook --port 8888")]
    Start(launch::StartArgs),
    /// List your workloads, newest first
    #[command(after_help = "Example:\n  landfall remote list --phase running")]
    List {
        /// List only those in this phase, like running or failed
        #[arg(long)]
        phase: Option<String>,
        /// List every user's; for administrators
        #[arg(long)]
        all: bool,
        /// How many to list, up to 200
        #[arg(long, value_name = "N", default_value = "50")]
        limit: u32,
    },
    /// Show a workload's log
    #[command(after_help = "Example:\n  landfall remote logs train --follow")]
    Logs {
        #[command(flatten)]
        target: Target,
        /// Go on until the workload has ended
        #[arg(short, long)]
        follow: bool,
    },
    /// Stop a workload, and wait until it has ended
    #[command(after_help = "Example:\n  landfall remote stop lab")]
    Stop(Target),
    /// Open a service, or a job's page, in your browser
    #[command(after_help = "Example:\n  landfall remote open lab")]
    Open(Target),
    /// Fetch the files that a job has kept
    #[command(after_help = "Example:\n  landfall remote download train --to out")]
    Download {
        #[command(flatten)]
        target: Target,
        /// The folder to put them in; older files of the same names are replaced
        #[arg(long, value_name = "FOLDER", default_value = ".")]
        to: PathBuf,
    },
}

#[derive(clap::Args)]
pub(crate) struct Target {
    /// A workload's id, or its name
    workload: String,
}

struct Remote<'a> {
    client: Client,
    output: &'a mut Output,
    has_answered: bool,
}

impl Command {
    pub(super) async fn run(self, output: &mut Output) -> Exit {
        let is_a_run = matches!(self, Self::Run(_));
        let result = match &self {
            Self::Login(args) => args.run(output).await,
            _ => async { self.execute(Remote::new(Login::find()?, output)?).await }.await,
        };
        let failure = match result {
            Ok(Exit::Succeeded | Exit::BrokenPipe) if output.has_failed() => Exit::Refused,
            Ok(exit) => return exit,
            Err(error) => {
                let exit = if matches!(error, Error::Unavailable(_)) { Exit::Unknown } else { Exit::Refused };
                output.remote_error(&with_flag_names(error));
                exit
            }
        };
        if is_a_run { Exit::NotRun } else { failure }
    }

    async fn execute(&self, mut remote: Remote<'_>) -> Result<Exit, Error> {
        match self {
            Self::Login(_) => {}
            Self::Run(args) => return args.run(remote).await,
            Self::Start(args) => return args.run(remote).await,
            Self::List { phase, all, limit } => {
                let mut query = vec![("all", all.to_string()), ("limit", limit.to_string())];
                query.extend(phase.clone().map(|phase| ("phase", phase)));
                let workloads = remote.ask(async |client| client.list(&query).await).await?;
                remote.output.workloads(&workloads, *all);
            }
            Self::Logs { target, follow } => {
                let workload = remote.find(target).await?;
                remote.follow(&workload.id, &mut Seen::with_log(), |workload| !follow || workload.has_ended()).await?;
            }
            Self::Stop(target) => {
                let id = remote.find(target).await?.id;
                remote.ask(async |client| client.stop(&id).await).await?;
                let workload = remote.follow(&id, &mut Seen::default(), Workload::has_ended).await?;
                remote.output.workload_result(&workload, &workload.phase);
            }
            Self::Open(target) => {
                let workload = remote.find(target).await?;
                let url = format!("{}/#/open/{}", remote.client.server(), workload.id);
                remote.output.workload_result(&workload, workload.url.as_ref().unwrap_or(&url));
                browse(&url);
            }
            Self::Download { target, to } => {
                let workload = remote.find(target).await?;
                remote.download(&workload.id, &workload.download, to).await?;
            }
        }
        Ok(Exit::Succeeded)
    }
}

impl<'a> Remote<'a> {
    fn new(login: Login, output: &'a mut Output) -> Result<Self, Error> {
        Ok(Self { client: Client::new(login)?, output, has_answered: false })
    }

    /// Repeats a request while the server is unavailable.
    async fn ask<T>(&mut self, request: impl AsyncFn(&Client) -> Result<T, Error>) -> Result<T, Error> {
        let (limit, mut since) = (if self.has_answered { OUTAGE_TIMEOUT } else { FIRST_CONTACT_TIMEOUT }, None);
        loop {
            match request(&self.client).await {
                Err(error @ Error::Unavailable(_)) if since.is_none_or(|since: Instant| since.elapsed() < limit) => {
                    if since.is_none() {
                        self.output.info(&format!("note: {error}; trying again"));
                    }
                    since.get_or_insert_with(Instant::now);
                    tokio::time::sleep(RETRY_INTERVAL).await;
                }
                result => {
                    self.has_answered = true;
                    return result;
                }
            }
        }
    }

    /// A name means the one workload of that name that has not ended, or else the newest.
    async fn find(&mut self, Target { workload: text }: &Target) -> Result<Workload, Error> {
        if text.len() == 16 && text.chars().all(|c| c.is_ascii_hexdigit()) {
            return self.ask(async |client| client.workload(text).await).await;
        }
        let named = self.ask(async |client| client.list(&[("name", text.clone())]).await).await?;
        let fault = match named.iter().filter(|workload| !workload.has_ended()).collect::<Vec<_>>().as_slice() {
            [] if let Some(newest) = named.first() => return Ok(newest.clone()),
            [only] => return Ok((*only).clone()),
            [] => Fault::new(format!("you have no workload named {text:?}")),
            several => Fault::new(format!("{} workloads named {text:?} have not ended", several.len())),
        };
        Err(fault.with_hint("landfall remote list shows their ids").into())
    }
}

/// Does nothing in a script. Without a browser, the printed URL is enough.
fn browse(url: &str) {
    if output::is_interactive() {
        let _ = open::that_detached(url);
    }
}

/// Names the flag where the server's message names a field of the request.
fn with_flag_names(error: Error) -> Fault {
    match error {
        Error::Local(fault) => fault,
        Error::Refused { status: 401, detail, .. } => {
            Fault::new(detail).with_hint("sign in again with landfall remote login")
        }
        Error::Refused { detail, field: Some(field), .. } if !matches!(field.as_str(), "body" | "command" | "name") => {
            let flag = field.replace("timeLimit", "timeout").replace("parameters", "parameter").replacen('.', " ", 1);
            Fault::new(detail.replacen(&field, &format!("--{flag}"), 1))
        }
        other => Fault::new(other.to_string()),
    }
}
