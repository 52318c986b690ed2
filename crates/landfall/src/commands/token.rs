//! `landfall token`

use std::time::Duration;

use clap::Subcommand;
use landfall_core::duration;
use landfall_engine::{Fault, InvalidValue};
use landfall_server::{Database, OpenError, Tokens};

use crate::exit::Exit;
use crate::output::{self, Output};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Create a token and print it; only its hash is stored
    #[command(after_help = "Example:\n  landfall token create ci --expires 90d")]
    Create {
        /// The user that the token is for
        user: String,
        /// Allow it to see, stop and delete all users' workloads
        #[arg(long)]
        admin: bool,
        /// A group that the user is in, for profiles and templates; may be repeated
        #[arg(long, value_name = "NAME")]
        group: Vec<String>,
        /// How long until it expires, like 12h or 90d [default: never]
        #[arg(long, value_name = "DURATION", value_parser = lifetime)]
        expires: Option<Duration>,
        #[command(flatten)]
        database: DatabaseArgs,
    },
    /// List tokens, without their secrets
    #[command(after_help = "Example:\n  landfall token list")]
    List {
        /// List only this user's tokens
        user: Option<String>,
        #[command(flatten)]
        database: DatabaseArgs,
    },
    /// Revoke one or all of a user's tokens; their workloads keep running
    #[command(after_help = "Example:\n  landfall token revoke ci")]
    Revoke {
        /// The user whose tokens to revoke
        user: String,
        /// Revoke only the token with this ID, from token list
        #[arg(long)]
        id: Option<String>,
        #[command(flatten)]
        database: DatabaseArgs,
    },
}

#[derive(clap::Args)]
pub(crate) struct DatabaseArgs {
    /// sqlite:PATH or postgres://USER:PASSWORD@HOST/NAME [default: SQLite in your data folder]
    // Parsed later, because clap's errors would quote the password.
    #[arg(long, value_name = "URL", env = "LANDFALL_DATABASE", hide_env_values = true)]
    database: Option<String>,
}

impl DatabaseArgs {
    pub(super) fn resolve(&self) -> Result<Database, Fault> {
        self.database.as_deref().map_or_else(Database::in_the_data_folder, str::parse)
    }

    /// The `--database` flag to suggest in a hint. A URL that may hold a password is replaced by a placeholder.
    pub(super) fn flag(&self) -> String {
        let is_plain = |url: &str| {
            url.starts_with("sqlite:") && url.chars().all(|c| c.is_ascii_alphanumeric() || ":/._-".contains(c))
        };
        self.database
            .as_deref()
            .map(|url| format!(" --database {}", if is_plain(url) { url } else { "URL" }))
            .unwrap_or_default()
    }
}

impl Command {
    pub(super) async fn run(self, output: &mut Output) -> Exit {
        match self.execute(output).await {
            Ok(()) if output.has_failed() => Exit::Failed,
            Ok(()) => Exit::Succeeded,
            Err(error) => report_error(error, output),
        }
    }

    async fn execute(self, output: &mut Output) -> Result<(), OpenError> {
        match self {
            Self::Create { user, admin, group, expires, database } => {
                output.new_token(&Tokens::create(&database.resolve()?, &user, admin, &group, expires).await?);
            }
            Self::List { user, database } => {
                output.tokens(&Tokens::of(&database.resolve()?).await?.list(user.as_deref()).await?)
            }
            Self::Revoke { user, id, database } => {
                let count = Tokens::of(&database.resolve()?).await?.revoke(&user, id.as_deref()).await?;
                output.info(&format!("revoked {count} of {user}'s tokens"));
            }
        }
        Ok(())
    }
}

pub(super) fn report_error(error: OpenError, output: &Output) -> Exit {
    match error {
        OpenError::Refused(fault) => output.refuse(fault.into()),
        OpenError::Unreachable(fault) => {
            output::print_error(&fault.message);
            fault.hint.iter().for_each(|hint| output.info(&format!("  hint: {hint}")));
            Exit::Unknown
        }
    }
}

fn lifetime(text: &str) -> Result<Duration, InvalidValue> {
    Some(duration::parse(text)?)
        .filter(|lifetime| !lifetime.is_zero())
        .ok_or_else(|| InvalidValue::new("it must be above zero"))
}
