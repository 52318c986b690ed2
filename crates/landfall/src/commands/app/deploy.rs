//! `landfall app deploy`

use std::path::PathBuf;

use landfall_core::app::read_dotenv;
use landfall_engine::{AppChange, AppDeploy, Fault, Faults, Procfile};

use super::{Changing, Context};
use crate::args::{OrNone, Variable};
use crate::exit::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The app
    pub(super) name: String,
    /// The image [default: the last one, looked up anew]
    #[arg(long)]
    image: Option<String>,
    /// The process types, or none for web with the image's own command [default: as before]
    #[arg(long, value_name = "FILE")]
    procfile: Option<OrNone<PathBuf>>,
    /// The port that web listens on, or none for the image's [default: as before]
    #[arg(long)]
    port: Option<OrNone<u16>>,
    /// Add an Ingress for this name, or none; may be repeated [default: as before]
    #[arg(long)]
    host: Vec<OrNone<String>>,
    /// The path at which web says that it is ready, or none for an open port [default: as before]
    #[arg(long, value_name = "PATH")]
    health_path: Option<OrNone<String>>,
    /// The Secret with the registry's credentials, or none [default: as before]
    #[arg(long, value_name = "NAME")]
    pull_secret: Option<OrNone<String>>,
    /// Set a variable of the config too; KEY alone passes on your own; may be repeated
    #[arg(short, long, value_name = "KEY=VALUE", value_parser = Variable::or_inherited())]
    env: Vec<Variable>,
    /// Set the variables of a .env file too; may be repeated, and a later file goes before an earlier one
    #[arg(long, value_name = "FILE")]
    env_file: Vec<PathBuf>,
    #[command(flatten)]
    changing: Changing,
}

impl Args {
    pub(super) async fn run(&self, mut app: Context<'_>) -> Exit {
        let deploy = self.deploy(&mut app);
        app.change(deploy.map(AppChange::deploy), &self.changing).await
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
        Ok(self.env.iter().fold(deploy, |deploy, Variable(name, value)| deploy.env(name, value)))
    }
}
