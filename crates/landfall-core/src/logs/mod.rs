//! Containers' logs: cutting them into lines, and finding one's place again after a lost connection.

mod cursor;
mod lines;
mod standing;
mod transcript;

pub use self::cursor::{Cursor, Novelty, Rereading};
pub use self::lines::{Decoder, Entry, without_colours};
pub use self::standing::Standing;
pub use self::transcript::{Channel, Sequel, Transcript};
