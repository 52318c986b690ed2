//! Container logs: splitting them into lines, and resuming after a lost connection.

mod cursor;
mod lines;
mod state;
mod transcript;

pub use self::cursor::{Cursor, LineStatus, ResumedRead};
pub(crate) use self::lines::EXIT_MARKER_START;
pub use self::lines::{Decoder, Entry, without_colours};
pub use self::state::LogState;
pub use self::transcript::{Channel, Continuation, Transcript};
