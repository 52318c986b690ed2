//! Logs, stored in chunks. A log that exceeds its size limit keeps its start and its end.

use super::{Lease, Store, StoreError, encode};
use crate::workload::LogCheckpoint;

const MAX_CHUNK_BYTES: usize = 64 << 10;
/// At most 4 MiB per read.
const CHUNKS_PER_READ: i64 = 64;

#[derive(Default)]
pub(crate) struct LogCursor {
    pub(crate) position: i64,
    pub(crate) is_mid_line: bool,
}

impl Store {
    /// Appends `text` to a log of `size` bytes, atomically with the checkpoint after it. Returns the new size.
    pub(crate) async fn append_log(
        &self,
        lease: &Lease,
        size: i64,
        text: &[u8],
        checkpoint: &LogCheckpoint,
        cap: u32,
    ) -> Result<i64, StoreError> {
        let (id, end, half) = (&lease.workload, size + text.len() as i64, i64::from(cap / 2));
        let mut transaction = self.writers.begin().await?;
        let advance =
            "UPDATE duties SET log_size = $1, bookmark = $2 WHERE workload = $3 AND replica = $4 AND log_size = $5";
        let advance = sqlx::query(advance).bind(end).bind(encode(checkpoint)?).bind(id).bind(&lease.replica).bind(size);
        if advance.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Err(StoreError::LeaseLost);
        }
        let mut position = size;
        for chunk in chunks(text, MAX_CHUNK_BYTES.min(cap as usize / 16)) {
            if !(half..end - half).contains(&position) {
                let insert = sqlx::query("INSERT INTO logs VALUES ($1, $2, $3)").bind(id).bind(position).bind(chunk);
                insert.execute(&mut *transaction).await?;
            }
            position += chunk.len() as i64;
        }
        let cut = sqlx::query("DELETE FROM logs WHERE workload = $1 AND position >= $2 AND position < $3");
        cut.bind(id).bind(half).bind(end - half).execute(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(end)
    }

    /// Returns the text after `cursor` and whether more may be stored already, and advances `cursor`.
    pub(crate) async fn read_log(&self, id: &str, cursor: &mut LogCursor) -> Result<(Vec<u8>, bool), StoreError> {
        let select = sqlx::query_as(
            "SELECT position, bytes FROM logs WHERE workload = $1 AND position >= $2 ORDER BY position LIMIT $3",
        );
        let rows: Vec<(i64, Vec<u8>)> =
            select.bind(id).bind(cursor.position).bind(CHUNKS_PER_READ).fetch_all(&self.readers).await?;
        let (mut text, has_more) = (Vec::new(), rows.len() as i64 == CHUNKS_PER_READ);
        for (position, bytes) in rows {
            if position > cursor.position {
                let (start, cut) = (if cursor.is_mid_line { "\n" } else { "" }, position - cursor.position);
                text.extend(
                    format!("{start}[landfall: {cut} bytes are cut here, since the log is past its cap]\n").bytes(),
                );
            }
            *cursor = LogCursor { position: position + bytes.len() as i64, is_mid_line: !bytes.ends_with(b"\n") };
            text.extend(bytes);
        }
        Ok((text, has_more))
    }

    /// False once the log has expired.
    pub(crate) async fn keeps_log(&self, id: &str) -> Result<bool, StoreError> {
        let select = sqlx::query_scalar::<_, i64>("SELECT keeps_log FROM workloads WHERE id = $1").bind(id);
        Ok(select.fetch_optional(&self.readers).await? == Some(1))
    }
}

/// Truncation drops whole chunks, so each ends at a line break where possible.
fn chunks(mut text: &[u8], longest: usize) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let start = text.get(..longest).filter(|_| text.len() > longest);
        let length = start
            .map_or(text.len(), |start| start.iter().rposition(|byte| *byte == b'\n').map_or(longest, |end| end + 1));
        text.split_off(..length).filter(|chunk| !chunk.is_empty())
    })
}
