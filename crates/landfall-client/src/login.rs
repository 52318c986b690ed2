//! Which server to use, and the token for it.

use std::io::{self, Write};
use std::path::PathBuf;

use landfall_core::fault::Fault;
use landfall_runtime::api::is_loopback;
use reqwest::Url;
use serde::{Deserialize, Serialize};

const SERVER: &str = "LANDFALL_SERVER";
const TOKEN: &str = "LANDFALL_TOKEN";

#[derive(Clone, Serialize, Deserialize)]
pub struct Login {
    /// Without a final slash.
    pub server: String,
    pub token: String,
}

impl Login {
    /// An address without a scheme gets HTTPS, unless it is on this machine.
    pub fn new(address: &str, token: &str) -> Result<Self, Fault> {
        let scheme = if is_loopback(address.split('/').next().unwrap_or_default()) { "http" } else { "https" };
        let url =
            Url::parse(&if address.contains("://") { address.to_owned() } else { format!("{scheme}://{address}") });
        let is_usable =
            |url: &Url| matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.query().is_none();
        let refusal = || {
            Fault::new("the server's address is not a plain URL").with_hint("write it like https://landfall.example")
        };
        let mut url = url.ok().filter(is_usable).ok_or_else(refusal)?;
        url.set_fragment(None);
        if !token.trim().chars().all(|c| c.is_ascii_graphic()) {
            return Err(Fault::new("the token has a space or a character that no token has").with_hint("copy it again"));
        }
        Ok(Self { server: url.as_str().trim_end_matches('/').to_owned(), token: token.trim().to_owned() })
    }

    /// From the environment, or else as saved. A saved token goes only to its own server.
    pub fn find() -> Result<Self, Fault> {
        let [server, token] = [SERVER, TOKEN].map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()));
        let saved: Option<Self> = path().ok().and_then(|path| serde_json::from_slice(&std::fs::read(path).ok()?).ok());
        let missing = |what: &str| {
            Fault::new(what).with_hint(format!("run landfall remote login URL, or set {SERVER} and {TOKEN}"))
        };
        let server =
            server.or(saved.as_ref().map(|saved| saved.server.clone())).ok_or_else(|| missing("no server is known"))?;
        let server = Self::new(&server, "")?.server;
        let token = token.or(saved.filter(|saved| saved.server == server).map(|saved| saved.token));
        Self::new(&server, &token.ok_or_else(|| missing(&format!("you are not signed in to {server}")))?)
    }

    pub fn is_local(&self) -> bool {
        self.server.split('/').nth(2).is_some_and(is_loopback)
    }

    /// Only the user can read the file.
    pub fn save(&self) -> Result<PathBuf, Fault> {
        let path = path()?;
        let write = || -> io::Result<()> {
            let folder = path.parent().unwrap_or(&path);
            std::fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&serde_json::to_vec(self)?)?;
            Ok(file.persist(&path).map(drop)?)
        };
        write().map_err(|error| Fault::new(format!("{} cannot be written: {error}", path.display())))?;
        Ok(path)
    }
}

fn path() -> Result<PathBuf, Fault> {
    let named = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = named.or_else(|| Some(std::env::home_dir()?.join(".config")));
    Ok(folder.ok_or_else(|| Fault::new("there is no home folder"))?.join("landfall").join("remote.json"))
}
