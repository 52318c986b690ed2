//! Parsing `--database`, and connecting to SQLite or PostgreSQL.

use std::collections::BTreeSet;
use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;
use std::{fmt, io};

use landfall_engine::Fault;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::{AnyConnection, AnyPool, Connection, Row};

use super::{OpenError, StoreError, with_timeout};

const CONNECTIONS: u32 = 8;
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(4);
/// A server that was killed a moment ago may still hold the lock.
const LOCK_ATTEMPTS: u32 = 30;
/// A transaction pooler can give two connections their own backends by chance, but not this many times in a row.
const POOLER_PROBES: u32 = 5;

const SQLITE_SETTINGS: &str = "PRAGMA secure_delete = ON; PRAGMA synchronous = FULL; PRAGMA busy_timeout = 8000";
/// A replica that hangs in a transaction must not block the others. The best query plan differs between users.
const POSTGRES_SETTINGS: &str =
    "SET idle_in_transaction_session_timeout = '5s'; SET plan_cache_mode = force_custom_plan";

/// Its `Display`, `Debug` and errors never show a password.
#[derive(Clone)]
pub struct Database(Backend);

#[derive(Clone)]
enum Backend {
    Sqlite(PathBuf),
    Postgres(String),
}

impl Database {
    /// `landfall/server.db` in the user's data folder.
    pub fn in_the_data_folder() -> Result<Self, Fault> {
        Ok(Self(Backend::Sqlite(Self::data_folder()?.join("server.db"))))
    }

    /// The default folder for users' files.
    pub(crate) fn files_folder(&self) -> Result<PathBuf, Fault> {
        match &self.0 {
            Backend::Sqlite(path) => Ok(path.with_added_extension("files")),
            Backend::Postgres(_) => Ok(Self::data_folder()?.join("files")),
        }
    }

    fn data_folder() -> Result<PathBuf, Fault> {
        let named = |variable: &str| std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
        let usual = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/share" };
        let folder = named("XDG_DATA_HOME")
            .or_else(|| named("LOCALAPPDATA"))
            .or_else(|| Some(std::env::home_dir()?.join(usual)));
        let folder =
            folder.ok_or_else(|| Fault::new("there is no home folder").with_hint("pass --database sqlite:PATH"))?;
        Ok(folder.join("landfall"))
    }

    pub(crate) fn is_sqlite(&self) -> bool {
        matches!(self.0, Backend::Sqlite(_))
    }

    pub(crate) fn check_it_exists(&self) -> Result<(), Fault> {
        match &self.0 {
            Backend::Sqlite(path) if !path.exists() => {
                Err(Fault::new(format!("there is no database at {}", path.display())).with_hint("check --database"))
            }
            _ => Ok(()),
        }
    }

    /// SQL for the time in milliseconds by the database's clock, which all replicas share.
    pub(super) fn now(&self) -> &'static str {
        match self.0 {
            Backend::Sqlite(_) => "CAST(unixepoch('subsec') * 1000 AS BIGINT)",
            Backend::Postgres(_) => "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)",
        }
    }

    /// The pools for reading and for writing.
    pub(super) async fn connect(&self) -> Result<(AnyPool, AnyPool), OpenError> {
        sqlx::any::install_default_drivers();
        let (url, settings) = match &self.0 {
            Backend::Postgres(url) => (url.clone(), POSTGRES_SETTINGS),
            Backend::Sqlite(path) => {
                create_privately(path).map_err(|error| unusable(path, &error))?;
                // Without a folder in front, `:memory:` and `file:` would not be files.
                let path = Path::new(".").join(path);
                (format!("sqlite:{}", utf8_percent_encode(&path.to_string_lossy(), NON_ALPHANUMERIC)), SQLITE_SETTINGS)
            }
        };
        let options: AnyConnectOptions = url.parse().map_err(|_| malformed())?;
        // A pool would retry, and then say only that it timed out.
        match with_timeout(self.has_sessions(&options)).await {
            Ok(true) => {}
            Ok(false) => return Err(behind_a_pooler("pools connections by transaction or by statement").into()),
            Err(error) if error.to_string().contains("unsupported startup parameter: extra_float_digits") => {
                return Err(behind_a_pooler("refuses the parameter extra_float_digits").into());
            }
            Err(error) => return Err(error.into()),
        }
        let pool = |size: u32| {
            let pool = AnyPoolOptions::new().max_connections(size).acquire_timeout(ACQUIRE_TIMEOUT);
            pool.after_connect(move |connection, _| {
                Box::pin(async move { sqlx::raw_sql(settings).execute(connection).await.map(drop) })
            })
            .connect_lazy_with(options.clone())
        };
        Ok((pool(CONNECTIONS), pool(if self.is_sqlite() { 1 } else { CONNECTIONS })))
    }

    /// Whether each connection has its own backend process, as prepared statements and session settings require.
    async fn has_sessions(&self, options: &AnyConnectOptions) -> Result<bool, StoreError> {
        let mut first = AnyConnection::connect_with(options).await?;
        let (mut own, mut others) = (BTreeSet::new(), BTreeSet::new());
        if !self.is_sqlite() {
            let mut second = AnyConnection::connect_with(options).await?;
            for _ in 0..POOLER_PROBES {
                own.extend([backend_pid(&mut first).await?, backend_pid(&mut first).await?]);
                others.insert(backend_pid(&mut second).await?);
            }
            second.close().await?;
        }
        first.close().await?;
        Ok(own.len() <= 1 && others.len() <= 1 && own.is_disjoint(&others))
    }

    /// For SQLite, the lock that makes this the only server.
    pub(super) async fn lock(&self) -> Result<Option<File>, Fault> {
        let Backend::Sqlite(path) = &self.0 else { return Ok(None) };
        // Closing any handle of the database's own file would drop SQLite's locks on it.
        let path = path.canonicalize().map_err(|error| unusable(path, &error))?.with_added_extension("lock");
        let file = File::create(&path).map_err(|error| unusable(&path, &error))?;
        for _ in 0..LOCK_ATTEMPTS {
            match file.try_lock() {
                Ok(()) => return Ok(Some(file)),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(100)).await,
                Err(TryLockError::Error(error)) => return Err(unusable(&path, &error)),
            }
        }
        Err(Fault::new(format!("another server is using {self}")).with_hint("stop it; replicas need PostgreSQL"))
    }
}

async fn backend_pid(connection: &mut AnyConnection) -> Result<i64, sqlx::Error> {
    sqlx::raw_sql("SELECT CAST(pg_backend_pid() AS BIGINT)").fetch_one(connection).await?.try_get(0)
}

fn behind_a_pooler(which: &str) -> Fault {
    Fault::new(format!("the database is behind a pooler that {which}")).with_hint(
        "connect to PostgreSQL directly, or give PgBouncer pool_mode = session and \
         ignore_startup_parameters = extra_float_digits",
    )
}

fn create_privately(path: &Path) -> io::Result<()> {
    let (mut folder, mut file) = (DirBuilder::new(), OpenOptions::new());
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
    }
    folder.recursive(true).create(path.parent().unwrap_or(path))?;
    match file.write(true).create_new(true).open(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists && path.is_file() => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Err(io::Error::other("it is not a file")),
        other => other.map(drop),
    }
}

fn unusable(path: &Path, error: &io::Error) -> Fault {
    Fault::new(format!("{} cannot be used: {error}", path.display()))
        .with_hint("choose another with --database sqlite:PATH")
}

fn malformed() -> Fault {
    Fault::new("--database is not a database URL").with_hint("write sqlite:PATH or postgres://USER:PASSWORD@HOST/NAME")
}

impl FromStr for Database {
    type Err = Fault;

    fn from_str(text: &str) -> Result<Self, Fault> {
        match text.split_once(':') {
            Some(("sqlite", path)) if !path.trim_start_matches('/').is_empty() && path != ":memory:" => {
                Ok(Self(Backend::Sqlite(path.strip_prefix("//").unwrap_or(path).into())))
            }
            Some(("postgres" | "postgresql", rest)) if rest.starts_with("//") => {
                Ok(Self(Backend::Postgres(text.to_owned())))
            }
            _ => Err(malformed()),
        }
    }
}

impl fmt::Display for Database {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Backend::Sqlite(path) => write!(formatter, "sqlite:{}", path.display()),
            Backend::Postgres(_) => formatter.write_str("PostgreSQL"),
        }
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
