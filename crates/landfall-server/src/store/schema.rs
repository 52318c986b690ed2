//! Schema migrations. A released migration never changes.

use std::time::Duration;

use landfall_engine::Fault;
use sqlx::{AnyConnection, AnyPool, AssertSqlSafe};

use super::{Database, OpenError};

const MIGRATIONS: [&str; 2] = [include_str!("migrations/1.sql"), include_str!("migrations/2.sql")];
/// Switching to WAL mode ignores `busy_timeout` while another process is opening the file.
const WAL_ATTEMPTS: u32 = 50;

pub(super) async fn migrate(pool: &AnyPool, database: &Database) -> Result<(), OpenError> {
    let found = version(&mut *pool.acquire().await?, database).await?;
    if found < MIGRATIONS.len() {
        // An earlier server that is still running could not use the migrated file.
        let _lock = if found > 0 { database.lock().await? } else { None };
        // Other replicas that are starting wait on this lock, and then find nothing to migrate.
        let begin = if database.is_sqlite() {
            "BEGIN IMMEDIATE"
        } else {
            "BEGIN; SELECT pg_advisory_xact_lock(7809643567100619884)"
        };
        let mut transaction = pool.begin_with(begin).await?;
        let done = version(&mut transaction, database).await?;
        sqlx::query("CREATE TABLE IF NOT EXISTS landfall_format (version BIGINT PRIMARY KEY)")
            .execute(&mut *transaction)
            .await?;
        for (version, script) in (1_i64..).zip(MIGRATIONS).skip(done) {
            let script = script.replace(" BLOB ", if database.is_sqlite() { " BLOB " } else { " BYTEA " });
            sqlx::raw_sql(AssertSqlSafe(script)).execute(&mut *transaction).await?;
            sqlx::query("INSERT INTO landfall_format VALUES ($1)").bind(version).execute(&mut *transaction).await?;
        }
        transaction.commit().await?;
    }
    let mut tries = if database.is_sqlite() { WAL_ATTEMPTS } else { 0 };
    while tries > 0
        && let Err(error) = sqlx::query("PRAGMA journal_mode = WAL").execute(pool).await
    {
        tries = Some(tries - 1).filter(|left| *left > 0).ok_or(error)?;
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok(())
}

/// Read-only, so that a refused database is left untouched.
async fn version(connection: &mut AnyConnection, database: &Database) -> Result<usize, OpenError> {
    let tables = match database.is_sqlite() {
        true => "SELECT name FROM sqlite_master WHERE type = 'table'",
        false => "SELECT CAST(tablename AS TEXT) FROM pg_tables WHERE schemaname = current_schema()",
    };
    let tables: Vec<String> = sqlx::query_scalar(tables).fetch_all(&mut *connection).await?;
    if tables.is_empty() {
        return Ok(0);
    } else if !tables.iter().any(|name| name == "landfall_format") {
        let foreign = Fault::new(format!("the database ({database}) has tables that are not Landfall's"));
        return Err(foreign.with_hint("give Landfall an empty one, or a schema of its own").into());
    }
    let version: i64 =
        sqlx::query_scalar("SELECT coalesce(max(version), 0) FROM landfall_format").fetch_one(connection).await?;
    usize::try_from(version).ok().filter(|version| *version <= MIGRATIONS.len()).ok_or_else(|| {
        let known = MIGRATIONS.len();
        Fault::new(format!(
            "the database ({database}) has format {version}, which is newer than this Landfall's {known}"
        ))
        .with_hint("use the Landfall that wrote it, or a later one; nothing was changed")
        .into()
    })
}
