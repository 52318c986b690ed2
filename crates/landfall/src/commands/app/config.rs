//! `landfall app config`

use std::path::PathBuf;

use landfall_core::app::read_dotenv;
use landfall_engine::{AppChange, Fault, Faults};

use super::{Changing, Context};
use crate::args::Variable;
use crate::exit::Exit;

#[derive(clap::Args)]
#[command(subcommand_value_name = "ACTION", subcommand_help_heading = "Actions", disable_help_subcommand = true)]
pub(crate) struct Args {
    /// The app
    pub(super) name: String,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Set variables, and leave the others
    #[command(after_help = "Example:\n  landfall app config shop set LOG_LEVEL=debug WORKERS=4")]
    Set {
        /// A variable and its value
        #[arg(value_name = "KEY=VALUE", required = true, value_parser = Variable::spelled_out())]
        variables: Vec<Variable>,
        #[command(flatten)]
        changing: Changing,
    },
    /// Remove variables
    #[command(after_help = "Example:\n  landfall app config shop unset LOG_LEVEL")]
    Unset {
        /// A variable
        #[arg(value_name = "KEY", required = true)]
        names: Vec<String>,
        #[command(flatten)]
        changing: Changing,
    },
    /// Set the variables of a .env file, and leave the others
    #[command(after_help = "Example:\n  landfall app config shop import .env")]
    Import {
        /// The file, or - for standard input
        file: PathBuf,
        #[command(flatten)]
        changing: Changing,
    },
    /// Show the variables
    #[command(after_help = "Example:\n  landfall app config shop list --show-values >.env")]
    List {
        /// Show their values too, as a .env file
        #[arg(long, aliases = ["show", "reveal", "values"])]
        show_values: bool,
    },
    /// clap's own error would quote the word, which may hold a secret.
    #[command(external_subcommand)]
    Unknown(#[expect(dead_code, reason = "clap needs a place for the words")] Vec<String>),
}

impl Args {
    pub(super) async fn run(&self, mut app: Context<'_>) -> Exit {
        let set = |variables: Vec<(String, String)>| {
            AppChange::config(variables.into_iter().map(|(name, value)| (name, Some(value))))
        };
        match &self.action {
            Some(Action::Set { variables, changing }) => {
                let variables = variables.iter().map(|Variable(name, value)| (name.clone(), value.clone()));
                app.change(Ok(set(variables.collect())), changing).await
            }
            Some(Action::Unset { names, changing }) => {
                app.change(Ok(AppChange::config(names.iter().map(|name| (name.clone(), None)))), changing).await
            }
            Some(Action::Import { file, changing }) => {
                let variables = app.read_file(file, |name, bytes| match read_dotenv(name, bytes)? {
                    none if none.is_empty() => {
                        Err(Fault::new("it has no variable").with_hint("each line is KEY=VALUE").in_file(name).into())
                    }
                    variables => Ok(variables),
                });
                app.change(variables.map(set), changing).await
            }
            Some(Action::Unknown(_)) => {
                let fault = Fault::new("after the app's name comes set, unset, import or list");
                super::drive::at_once(Faults::from(fault.with_hint("write it like: set KEY=VALUE")), app.output)
            }
            list => {
                let shows_values = matches!(list, Some(Action::List { show_values: true }));
                app.show(|output, app| output.config(app, shows_values)).await
            }
        }
    }
}
