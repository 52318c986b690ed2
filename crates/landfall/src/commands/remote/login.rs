//! `landfall remote login`

use std::time::Duration;

use landfall_client::{Error, Login};
use landfall_engine::Fault;
use landfall_server::{hash_of, new_secret};
use tokio::time::Instant;

use super::{Remote, browse};
use crate::exit::Exit;
use crate::output::{self, Output};

const APPROVAL_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The server's address
    url: String,
    /// Read a token from standard input, instead of using a browser
    #[arg(long)]
    with_token: bool,
}

impl Args {
    /// The secret is made here, and the browser approves only its hash. So this also works over SSH.
    pub(super) async fn run(&self, output: &mut Output) -> Result<Exit, Error> {
        let secret = match self.with_token {
            true => std::io::stdin().lines().next().transpose()?.unwrap_or_default(),
            false => new_secret().map_err(|error| Fault::new(error.to_string()))?,
        };
        let login = Login::new(&self.url, secret.trim_start_matches('\u{feff}'))?;
        if login.server.starts_with("http:") && !login.is_local() {
            output::warn("this address has no TLS, so anyone on the way can read your token");
        }
        let (mut remote, mut asked_at) = (Remote::new(login.clone(), output)?, None);
        let user = loop {
            match remote.ask(async |client| client.user().await).await {
                Err(Error::Refused { status: 401, .. }) if !self.with_token => {}
                result => break result?,
            }
            let ask = || {
                let hash = hash_of(&secret);
                let url = format!("{}/#/approve?hash={hash}", login.server);
                remote.output.info(&format!(
                    "Open this in a browser, and check that it shows the code {}:",
                    hash[..8].to_uppercase()
                ));
                remote.output.info(&format!("  {url}"));
                browse(&url);
                Instant::now()
            };
            if asked_at.get_or_insert_with(ask).elapsed() > APPROVAL_TIMEOUT {
                return Err(Fault::new("the sign-in was not approved within 10 minutes").into());
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        };
        let path = login.save()?;
        output.info(&format!("Signed in to {} as {user}. The token is in {}.", login.server, path.display()));
        Ok(Exit::Succeeded)
    }
}
