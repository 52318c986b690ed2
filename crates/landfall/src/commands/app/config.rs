//! `landfall app config`

use std::path::PathBuf;

use landfall_core::app::read_dotenv;
use landfall_engine::{AppChange, Fault, Faults};

use super::{AppRolloutArgs, Context, EarlyExit};
use crate::args::EnvVar;
use crate::exit::Exit;

#[derive(clap::Args)]
#[command(subcommand_value_name = "ACTION", subcommand_help_heading = "Actions", disable_help_subcommand = true)]
pub(crate) struct Args {
    /// The app's name
    name: String,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Set variables, keeping the others
    #[command(after_help = "Example:\n  landfall app config shop set LOG_LEVEL=debug WORKERS=4")]
    Set {
        /// A variable and its value
        #[arg(value_name = "KEY=VALUE", required = true, value_parser = EnvVar::parser())]
        variables: Vec<EnvVar>,
        #[command(flatten)]
        rollout: AppRolloutArgs,
    },
    /// Remove variables
    #[command(after_help = "Example:\n  landfall app config shop unset LOG_LEVEL")]
    Unset {
        /// A variable's name
        #[arg(value_name = "KEY", required = true)]
        names: Vec<String>,
        #[command(flatten)]
        rollout: AppRolloutArgs,
    },
    /// Set variables from a .env file, keeping the others
    #[command(after_help = "Example:\n  landfall app config shop import .env")]
    Import {
        /// The file, or - for standard input
        file: PathBuf,
        #[command(flatten)]
        rollout: AppRolloutArgs,
    },
    /// List variables
    #[command(after_help = "Example:\n  landfall app config shop list --show-values >.env")]
    List {
        /// Also show their values, in .env format
        #[arg(long, aliases = ["show", "reveal", "values"])]
        show_values: bool,
    },
    // clap's own error would quote the argument, which may be a secret.
    #[command(external_subcommand)]
    Unknown(#[expect(dead_code, reason = "clap needs a place for the words")] Vec<String>),
}

impl Args {
    pub(super) async fn run(&self, mut app: Context<'_>) -> Result<Exit, EarlyExit> {
        let set = |variables: Vec<(String, String)>| {
            AppChange::config(variables.into_iter().map(|(name, value)| (name, Some(value))))
        };
        match &self.action {
            Some(Action::Set { variables, rollout }) => {
                let variables = variables.iter().map(|EnvVar(name, value)| (name.clone(), value.clone()));
                app.change(&self.name, set(variables.collect()), rollout).await
            }
            Some(Action::Unset { names, rollout }) => {
                app.change(&self.name, AppChange::config(names.iter().map(|name| (name.clone(), None))), rollout).await
            }
            Some(Action::Import { file, rollout }) => {
                let variables = app.read_file(file, |name, bytes| match read_dotenv(name, bytes)? {
                    none if none.is_empty() => {
                        Err(Fault::new("it sets no variables").with_hint("each line is KEY=VALUE").in_file(name).into())
                    }
                    variables => Ok(variables),
                });
                app.change(&self.name, set(variables?), rollout).await
            }
            Some(Action::Unknown(_)) => {
                let fault = Fault::new("the app's name must be followed by set, unset, import or list");
                Err(Faults::from(fault.with_hint("write it like: set KEY=VALUE")).into())
            }
            list => {
                let shows_values = matches!(list, Some(Action::List { show_values: true }));
                app.show(&self.name, |output, app| output.config(app, shows_values)).await
            }
        }
    }
}
