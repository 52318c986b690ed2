//! `landfall remote run` and `landfall remote start`

use std::path::{Path, PathBuf};
use std::pin::pin;

use futures::FutureExt;
use landfall_client::{Error, Workload, pack};
use landfall_engine::{CauseCode, Fault};
use landfall_runtime::session::random_id;
use serde_json::{Map, Value, json};

use super::Remote;
use super::follow::Seen;
use crate::args::{EnvVar, Pair};
use crate::commands::operation::signal;
use crate::exit::Exit;
use crate::output::{self, TransferBar};

pub(super) const RUN_HELP: &str = "\
Examples:
  landfall remote run --image python:3.13 --upload . --download out \\
    -- python train.py
  landfall remote run --image team/lab --notebook report.ipynb -p days=7

The exit code is the command's own, or:
  124  it reached its time limit
  125  it could not be launched, was stopped, or its results were lost";

#[derive(clap::Args)]
struct Program {
    /// The image to run
    #[arg(long)]
    image: String,
    /// The server's name for a set of resources, such as gpu
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Set an environment variable; KEY alone copies it from your environment; may be repeated
    #[arg(short, long, value_name = "KEY=VALUE", value_parser = EnvVar::inheriting_parser())]
    env: Vec<EnvVar>,
    /// Stop it after this long [default: the profile's deadline]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<String>,
    /// Return once it is queued, and print its id
    #[arg(short, long)]
    detach: bool,
}

#[derive(clap::Args)]
pub(crate) struct RunArgs {
    #[command(flatten)]
    program: Program,
    /// A name by which to find it again
    #[arg(long)]
    name: Option<String>,
    /// A folder to start in, without what .gitignore names; or one file
    #[arg(long, value_name = "PATH")]
    upload: Option<PathBuf>,
    /// A file or folder to fetch when it ends, failed or not; may be repeated
    #[arg(long, value_name = "PATH")]
    download: Vec<String>,
    /// The folder for downloads; older files of the same names are replaced
    #[arg(long, value_name = "FOLDER", default_value = ".", conflicts_with = "detach")]
    to: PathBuf,
    /// Run this .ipynb with papermill, and fetch it as NAME.out.ipynb
    #[arg(long, value_name = "PATH", conflicts_with = "command")]
    notebook: Option<PathBuf>,
    /// Set a notebook's parameter, as JSON, True, False or None, or else as text; may be repeated
    #[arg(short, long, value_name = "KEY=VALUE")]
    parameter: Vec<Pair<String>>,
    /// How many times a failure is retried
    #[arg(long, value_name = "N")]
    retries: Option<u8>,
    /// The program and its arguments [default: the image's own]
    #[arg(value_name = "COMMAND", trailing_var_arg = true)]
    command: Vec<String>,
}

#[derive(clap::Args)]
pub(crate) struct StartArgs {
    /// The service's name; the same name gets the same disk again
    name: String,
    #[command(flatten)]
    program: Program,
    /// The port that it listens on; it is running once that accepts connections
    #[arg(long, default_value = "8080")]
    port: u16,
    /// The program and its arguments [default: the image's own]
    #[arg(value_name = "COMMAND", last = true)]
    command: Vec<String>,
}

impl Program {
    fn request(&self, kind: &str, name: Option<&str>, command: &[String]) -> Value {
        let env: Map<String, Value> =
            self.env.iter().map(|EnvVar(name, value)| (name.clone(), value.as_str().into())).collect();
        let command = Some(command).filter(|words| !words.is_empty());
        json!({"kind": kind, "name": name, "image": self.image, "profile": self.profile, "env": env, "timeLimit": self.timeout, "command": command})
    }
}

impl StartArgs {
    pub(super) async fn run(&self, mut remote: Remote<'_>) -> Result<Exit, Error> {
        let named = remote
            .ask(async |client| client.list(&[("name", self.name.clone()), ("kind", "service".to_owned())]).await)
            .await?;
        if let Some(other) = named.iter().find(|workload| !workload.has_ended()) {
            let fault = Fault::new(format!("your service {:?} is {} already", self.name, other.phase));
            return Err(fault
                .with_hint(format!(
                    "landfall remote open {0} opens it, and landfall remote stop {0} stops it",
                    other.id
                ))
                .into());
        }
        let (mut request, key) = (self.program.request("service", Some(&self.name), &self.command), random_id());
        request["port"] = json!(self.port);
        let mut workload = remote.ask(async |client| client.launch(&request, &key).await).await?;
        if self.program.detach {
            remote.output.workload_result(&workload, &workload.id);
            return Ok(Exit::Succeeded);
        }
        workload =
            remote.follow(&workload.id, &mut Seen::default(), |it| it.phase == "running" || it.has_ended()).await?;
        if workload.has_ended() {
            remote.output.workload_ending(&workload, false);
            return Ok(Exit::Failed);
        }
        remote.output.workload_result(&workload, workload.url.as_deref().unwrap_or_default());
        Ok(Exit::Succeeded)
    }
}

impl RunArgs {
    pub(super) async fn run(&self, mut remote: Remote<'_>) -> Result<Exit, Error> {
        let (request, key) = (self.request(&mut remote).await?, random_id());
        // From here on a signal must stop the job, also one that arrives before the job's id does.
        let mut interrupt = pin!(signal().fuse());
        let mut signalled = (&mut interrupt).now_or_never();
        let launched = tokio::select! {
            launched = remote.ask(async |client| client.launch(&request, &key).await) => launched?,
            exit = async { signalled = Some((&mut interrupt).await); signal().await } => {
                output::warn("it may have been launched; landfall remote list shows whether it was");
                return Ok(exit);
            }
        };
        if self.program.detach && signalled.is_none() {
            remote.output.workload_result(&launched, &launched.id);
            return Ok(Exit::Succeeded);
        }
        let (id, mut seen) = (launched.id.as_str(), Seen::with_log());
        let mut ended = None;
        if signalled.is_none() {
            tokio::select! {
                followed = remote.follow(id, &mut seen, Workload::has_ended) => ended = Some(followed),
                exit = interrupt => signalled = Some(exit),
            }
        }
        let finish = async {
            let workload = match ended.transpose()?.filter(Workload::has_ended) {
                Some(workload) => workload,
                None => {
                    remote.output.info("stopping it; press Ctrl-C again to leave without waiting");
                    remote.ask(async |client| client.stop(id).await).await?;
                    remote.follow(id, &mut seen, Workload::has_ended).await?
                }
            };
            remote.output.workload_ending(&workload, true);
            if workload.result_size > Some(0) {
                remote.download(id, &launched.download, &self.to).await?;
            }
            Ok::<_, Error>(if remote.output.is_output_closed() { Exit::BrokenPipe } else { exit_of(&workload) })
        };
        let result = tokio::select! {
            result = finish => result.map(|exit| signalled.unwrap_or(exit)),
            exit = signal() => Ok(exit),
        };
        result.inspect_err(|_| {
            remote.output.info(&format!("its id is {id}, for landfall remote logs, download and stop"))
        })
    }

    /// Sends the upload, if there is one.
    async fn request(&self, remote: &mut Remote<'_>) -> Result<Value, Error> {
        let mut request = self.program.request("job", self.name.as_deref(), &self.command);
        (request["download"], request["retries"]) = (json!(self.download), json!(self.retries));
        if self.notebook.is_none() && !self.parameter.is_empty() {
            return Err(Fault::new("--parameter needs --notebook").with_hint("a command takes -e KEY=VALUE").into());
        }
        let Some(source) = self.upload.as_ref().or(self.notebook.as_ref()) else { return Ok(request) };
        let packed = pack(source, remote.ask(async |client| client.max_file_size().await).await?)?;
        packed.warnings.iter().for_each(|warning| output::warn(warning));
        if let Some(notebook) = &self.notebook {
            let missing = || Fault::new(format!("{} is not among the files that --upload sends", notebook.display()));
            request["notebook"] =
                json!(path_within(source, notebook).filter(|path| packed.paths.contains(path)).ok_or_else(missing)?);
            let typed = |Pair(key, text): &Pair<String>| {
                let json = match text.as_str() {
                    "True" => "true",
                    "False" => "false",
                    "None" => "null",
                    other => other,
                };
                (key.clone(), serde_json::from_str(json).unwrap_or_else(|_| json!(text)))
            };
            request["parameters"] = self.parameter.iter().map(typed).collect::<Map<_, _>>().into();
        }
        request["upload"] = remote
            .ask(async |client| client.upload(&packed.archive, TransferBar::start("uploading")).await)
            .await?
            .into();
        Ok(request)
    }
}

/// The path that `file` has in the upload of `source`.
fn path_within(source: &Path, file: &Path) -> Option<PathBuf> {
    let (source, file) = (source.canonicalize().ok()?, file.canonicalize().ok()?);
    file.strip_prefix(if source.is_dir() { &source } else { source.parent()? }).ok().map(Path::to_owned)
}

fn exit_of(workload: &Workload) -> Exit {
    match (workload.phase.as_str(), workload.exit_code) {
        ("succeeded", _) => Exit::Succeeded,
        _ if workload.has_cause(CauseCode::TransferFailed) => Exit::NotRun,
        _ if workload.has_cause(CauseCode::DeadlineExceeded) => Exit::RunTimedOut,
        ("failed", Some(code)) if code != 0 && !workload.has_cause(CauseCode::Deleted) => {
            Exit::Command(u8::try_from(code).unwrap_or(u8::MAX))
        }
        _ => Exit::NotRun,
    }
}
