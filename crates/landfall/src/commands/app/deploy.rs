//! `landfall app deploy`

use std::path::PathBuf;

use landfall_core::app::read_dotenv;
use landfall_engine::{AppChange, AppDeploy, Disk, Fault, Faults, Procfile, Tls};

use super::{AppRolloutArgs, Context, EarlyExit};
use crate::args::{EnvVar, OrNone, Pair};
use crate::exit::Exit;

const ROUTING: &str = "Routing";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The app's name
    name: String,
    /// The image [default: the previous one, with its tag resolved again]
    #[arg(long)]
    image: Option<String>,
    /// A Procfile, or none to run the image's own command as web [default: unchanged]
    #[arg(long, value_name = "FILE")]
    procfile: Option<OrNone<PathBuf>>,
    /// The port that web listens on, or none for the port that the image exposes [default: unchanged]
    #[arg(long)]
    port: Option<OrNone<u16>>,
    /// The HTTP path of web's readiness probe, or none for a TCP check [default: unchanged]
    #[arg(long, value_name = "PATH")]
    health_path: Option<OrNone<String>>,
    /// The image pull Secret, or none [default: unchanged]
    #[arg(long, value_name = "NAME")]
    pull_secret: Option<OrNone<String>>,
    /// Set a config variable; KEY alone copies it from your environment; may be repeated
    #[arg(short, long, value_name = "KEY=VALUE", value_parser = EnvVar::inheriting_parser())]
    env: Vec<EnvVar>,
    /// Set config variables from a .env file; may be repeated, and later files win
    #[arg(long, value_name = "FILE")]
    env_file: Vec<PathBuf>,
    /// A Secret that someone else manages, whose keys become variables, or none; may be repeated
    #[arg(long, value_name = "SECRET")]
    env_from: Vec<OrNone<String>>,
    /// The command that runs before the rollout, like a Procfile's release:, or none
    #[arg(long, value_name = "COMMAND")]
    release_command: Option<OrNone<String>>,
    /// Run the release command even if it has succeeded with this image and config
    #[arg(long)]
    rerun: bool,
    /// The command that tests a new web pod, like a Procfile's check:, or none
    #[arg(long, value_name = "COMMAND")]
    check: Option<OrNone<String>>,
    /// A disk for a process type, like web=/data:10GB or web=/data:10GB:CLASS, or web=none; may be repeated
    #[arg(long, value_name = "TYPE=PATH:SIZE")]
    disk: Vec<Pair<OrNone<Disk>>>,
    /// The ServiceAccount of its pods, or none
    #[arg(long, value_name = "NAME")]
    service_account: Option<OrNone<String>>,
    /// A hostname to serve, or none; may be repeated [default: unchanged]
    #[arg(long, help_heading = ROUTING)]
    host: Vec<OrNone<String>>,
    /// The certificate for the hosts: secret/NAME, cert-manager's issuer/NAME or clusterissuer/NAME, or none
    #[arg(long, value_name = "KIND/NAME", help_heading = ROUTING)]
    tls: Option<OrNone<String>>,
    /// The class of its Ingress, or none
    #[arg(long, value_name = "NAME", help_heading = ROUTING)]
    ingress_class: Option<OrNone<String>>,
    /// Attach an HTTPRoute to this Gateway, instead of an Ingress; or none
    #[arg(long, value_name = "[NAMESPACE/]NAME", help_heading = ROUTING)]
    gateway: Option<OrNone<String>>,
    #[command(flatten)]
    rollout: AppRolloutArgs,
}

impl Args {
    pub(super) async fn run(&self, mut app: Context<'_>) -> Result<Exit, EarlyExit> {
        let deploy = self.deploy(&mut app)?;
        app.options = app.options.message_from_git(".").rerun(self.rerun);
        app.change(&self.name, AppChange::deploy(deploy), &self.rollout).await
    }

    fn deploy(&self, app: &mut Context<'_>) -> Result<AppDeploy, Faults> {
        let given = |setting: &Option<OrNone<String>>| setting.clone().map(|setting| setting.0).into_iter();
        let mut deploy = self.image.iter().fold(AppDeploy::default(), AppDeploy::image);
        deploy = self.port.iter().fold(deploy, |deploy, port| deploy.port(port.0));
        deploy = list("--host", &self.host)?.into_iter().fold(deploy, AppDeploy::hosts);
        deploy = list("--env-from", &self.env_from)?.into_iter().fold(deploy, AppDeploy::env_from);
        for source in given(&self.tls) {
            deploy = deploy.tls(source.as_deref().map(tls).transpose()?);
        }
        deploy = self.disk.iter().fold(deploy, |deploy, Pair(kind, disk)| deploy.disk(kind, disk.0.clone()));
        deploy = given(&self.ingress_class).fold(deploy, AppDeploy::ingress_class);
        deploy = given(&self.gateway).fold(deploy, AppDeploy::gateway);
        deploy = given(&self.service_account).fold(deploy, AppDeploy::service_account);
        deploy = given(&self.release_command).fold(deploy, AppDeploy::release_command);
        deploy = given(&self.check).fold(deploy, AppDeploy::check);
        deploy = given(&self.health_path).fold(deploy, AppDeploy::health_path);
        deploy = given(&self.pull_secret).fold(deploy, AppDeploy::pull_secret);
        if let Some(OrNone(path)) = &self.procfile {
            deploy = deploy.procfile(path.as_ref().map(|path| app.read_file(path, Procfile::read)).transpose()?);
        }
        for path in &self.env_file {
            deploy = app
                .read_file(path, read_dotenv)?
                .into_iter()
                .fold(deploy, |deploy, (name, value)| deploy.env(name, value));
        }
        Ok(self.env.iter().fold(deploy, |deploy, EnvVar(name, value)| deploy.env(name, value)))
    }
}

/// The values of a repeated flag, or `None` if it is not given.
fn list(flag: &str, values: &[OrNone<String>]) -> Result<Option<Vec<String>>, Fault> {
    let names: Vec<String> = values.iter().filter_map(|value| value.0.clone()).collect();
    if !names.is_empty() && names.len() < values.len() {
        let fault = Fault::new(format!("{flag} none cannot go with another {flag}"));
        return Err(fault.with_hint("those that are given replace the earlier ones"));
    }
    Ok((!values.is_empty()).then_some(names))
}

fn tls(text: &str) -> Result<Tls, Fault> {
    let (kind, name) = text.split_once('/').unwrap_or_default();
    match kind.to_lowercase().as_str() {
        "secret" => Ok(Tls::Secret(name.to_owned())),
        "issuer" => Ok(Tls::Issuer(name.to_owned())),
        "clusterissuer" => Ok(Tls::ClusterIssuer(name.to_owned())),
        _ => Err(Fault::new(format!("--tls {text:?} does not say what it names"))
            .with_hint("write secret/NAME, issuer/NAME or clusterissuer/NAME")),
    }
}
