//! Logs, in pieces. Past its cap, a log keeps its start and its end.

use super::{Claim, Store, StoreError, encode};
use crate::workload::Bookmark;

const LONGEST_PIECE: usize = 64 << 10;
/// With the longest pieces, that is 4 MiB.
const PIECES_AT_ONCE: i64 = 64;

/// A reader's place in a log.
#[derive(Default)]
pub(crate) struct LogPlace {
    position: i64,
    is_mid_line: bool,
}

impl Store {
    /// Adds `text` to a log of `size` bytes, together with the bookmark that it leads to. Answers with the new size.
    pub(crate) async fn append_log(
        &self,
        claim: &Claim,
        size: i64,
        text: &[u8],
        bookmark: &Bookmark,
        cap: u32,
    ) -> Result<i64, StoreError> {
        let (id, end, half) = (&claim.workload, size + text.len() as i64, i64::from(cap / 2));
        let mut transaction = self.writers.begin().await?;
        let advance =
            "UPDATE duties SET log_size = $1, bookmark = $2 WHERE workload = $3 AND replica = $4 AND log_size = $5";
        let advance = sqlx::query(advance).bind(end).bind(encode(bookmark)?).bind(id).bind(&claim.replica).bind(size);
        if advance.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Err(StoreError::Displaced);
        }
        let mut position = size;
        for piece in pieces(text, LONGEST_PIECE.min(cap as usize / 16)) {
            if !(half..end - half).contains(&position) {
                let insert = sqlx::query("INSERT INTO logs VALUES ($1, $2, $3)").bind(id).bind(position).bind(piece);
                insert.execute(&mut *transaction).await?;
            }
            position += piece.len() as i64;
        }
        let cut = sqlx::query("DELETE FROM logs WHERE workload = $1 AND position >= $2 AND position < $3");
        cut.bind(id).bind(half).bind(end - half).execute(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(end)
    }

    /// The text after `place`, which is moved past it, and whether there may be more already.
    pub(crate) async fn read_log(&self, id: &str, place: &mut LogPlace) -> Result<(Vec<u8>, bool), StoreError> {
        let select = sqlx::query_as(
            "SELECT position, bytes FROM logs WHERE workload = $1 AND position >= $2 ORDER BY position LIMIT $3",
        );
        let rows: Vec<(i64, Vec<u8>)> =
            select.bind(id).bind(place.position).bind(PIECES_AT_ONCE).fetch_all(&self.readers).await?;
        let (mut text, has_more) = (Vec::new(), rows.len() as i64 == PIECES_AT_ONCE);
        for (position, bytes) in rows {
            if position > place.position {
                let (start, cut) = (if place.is_mid_line { "\n" } else { "" }, position - place.position);
                text.extend(
                    format!("{start}[landfall: {cut} bytes are cut here, since the log is past its cap]\n").bytes(),
                );
            }
            *place = LogPlace { position: position + bytes.len() as i64, is_mid_line: !bytes.ends_with(b"\n") };
            text.extend(bytes);
        }
        Ok((text, has_more))
    }

    /// Whether the log has not been removed for its age.
    pub(crate) async fn keeps_log(&self, id: &str) -> Result<bool, StoreError> {
        let select = sqlx::query_scalar::<_, i64>("SELECT keeps_log FROM workloads WHERE id = $1").bind(id);
        Ok(select.fetch_optional(&self.readers).await? == Some(1))
    }
}

/// A cut falls between pieces, so each ends with a line where it can.
fn pieces(mut text: &[u8], longest: usize) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let start = text.get(..longest).filter(|_| text.len() > longest);
        let length = start
            .map_or(text.len(), |start| start.iter().rposition(|byte| *byte == b'\n').map_or(longest, |end| end + 1));
        text.split_off(..length).filter(|piece| !piece.is_empty())
    })
}
