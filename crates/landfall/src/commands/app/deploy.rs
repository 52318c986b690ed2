//! `landfall app deploy`

use std::path::PathBuf;

use landfall_core::app::read_dotenv;
use landfall_engine::{AppChange, AppDeploy, Fault, Faults, Procfile};

use super::{AppRolloutArgs, Context};
use crate::args::{EnvVar, OrNone};
use crate::exit::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The app's name
    pub(super) name: String,
    /// The image [default: the previous one, with its tag resolved again]
    #[arg(long)]
    image: Option<String>,
    /// A Procfile, or none to run the image's own command as web [default: unchanged]
    #[arg(long, value_name = "FILE")]
    procfile: Option<OrNone<PathBuf>>,
    /// The port that web listens on, or none for the port that the image exposes [default: unchanged]
    #[arg(long)]
    port: Option<OrNone<u16>>,
    /// A hostname for the Ingress, or none for no Ingress; may be repeated [default: unchanged]
    #[arg(long)]
    host: Vec<OrNone<String>>,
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
    #[command(flatten)]
    rollout: AppRolloutArgs,
}

impl Args {
    pub(super) async fn run(&self, mut app: Context<'_>) -> Exit {
        let deploy = self.deploy(&mut app);
        app.change(deploy.map(AppChange::deploy), &self.rollout).await
    }

    fn deploy(&self, app: &mut Context<'_>) -> Result<AppDeploy, Faults> {
        let given = |setting: &Option<OrNone<String>>| setting.clone().map(|setting| setting.0).into_iter();
        let mut deploy = self.image.iter().fold(AppDeploy::default(), AppDeploy::image);
        deploy = self.port.iter().fold(deploy, |deploy, port| deploy.port(port.0));
        let hosts: Vec<String> = self.host.iter().filter_map(|host| host.0.clone()).collect();
        if !hosts.is_empty() && hosts.len() < self.host.len() {
            let fault = Fault::new("--host none cannot go with another --host");
            return Err(fault.with_hint("the hosts that are given replace the earlier ones").into());
        } else if !self.host.is_empty() {
            deploy = deploy.hosts(hosts);
        }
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
