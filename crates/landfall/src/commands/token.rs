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
    /// Make a token, and print it; only its hash is stored
    #[command(after_help = "Example:\n  landfall token create ci --expires 90d")]
    Create {
        /// Whose it is
        user: String,
        /// Let it see, stop and delete every user's workloads
        #[arg(long)]
        admin: bool,
        /// How long it works, like 12h or 90d [default: for ever]
        #[arg(long, value_name = "DURATION", value_parser = life)]
        expires: Option<Duration>,
        #[command(flatten)]
        storage: Storage,
    },
    /// List the tokens, without their secrets
    #[command(after_help = "Example:\n  landfall token list")]
    List {
        /// Only this user's
        user: Option<String>,
        #[command(flatten)]
        storage: Storage,
    },
    /// Revoke all of a user's tokens, or one; their workloads go on
    #[command(after_help = "Example:\n  landfall token revoke ci")]
    Revoke {
        /// Whose
        user: String,
        /// Only the one with this id, as the list shows it
        #[arg(long)]
        id: Option<String>,
        #[command(flatten)]
        storage: Storage,
    },
}

#[derive(clap::Args)]
pub(crate) struct Storage {
    /// sqlite:PATH or postgres://USER:PASSWORD@HOST/NAME [default: SQLite, in your data folder]
    // It is text here, since clap's errors quote the argument.
    #[arg(long, value_name = "URL", env = "LANDFALL_DATABASE", hide_env_values = true)]
    database: Option<String>,
}

impl Storage {
    pub(super) fn database(&self) -> Result<Database, Fault> {
        self.database.as_deref().map_or_else(Database::in_the_data_folder, str::parse)
    }

    /// What another command needs to reach the same database, without a password.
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
        match self.carry_out(output).await {
            Ok(()) if output.has_failed() => Exit::Failed,
            Ok(()) => Exit::Succeeded,
            Err(error) => explain(error, output),
        }
    }

    async fn carry_out(self, output: &mut Output) -> Result<(), OpenError> {
        match self {
            Self::Create { user, admin, expires, storage } => {
                output.new_token(&Tokens::create(&storage.database()?, &user, admin, expires).await?);
            }
            Self::List { user, storage } => {
                output.tokens(&Tokens::of(&storage.database()?).await?.list(user.as_deref()).await?)
            }
            Self::Revoke { user, id, storage } => {
                let count = Tokens::of(&storage.database()?).await?.revoke(&user, id.as_deref()).await?;
                output.remark(&format!("revoked {count} of {user}'s tokens"));
            }
        }
        Ok(())
    }
}

pub(super) fn explain(error: OpenError, output: &Output) -> Exit {
    match error {
        OpenError::Refused(fault) => {
            output.refuse(fault.into());
            Exit::Refused
        }
        OpenError::Unreachable(fault) => {
            output::complain(&fault.message);
            fault.hint.iter().for_each(|hint| output.remark(&format!("  hint: {hint}")));
            Exit::Unknown
        }
    }
}

fn life(text: &str) -> Result<Duration, InvalidValue> {
    Some(duration::parse(text)?)
        .filter(|life| !life.is_zero())
        .ok_or_else(|| InvalidValue::new("it must be above zero"))
}
