//! How a command is connected to its caller.

use std::fmt;
use std::pin::Pin;

use futures::stream::BoxStream;
use futures::{Stream, StreamExt};
use landfall_core::gate::StdioMode;
use tokio::io::AsyncRead;

/// How a command is connected to the caller. By default it has no input and no terminal.
#[derive(Default)]
#[must_use]
pub struct Console {
    pub(super) input: Option<Pin<Box<dyn AsyncRead + Send>>>,
    pub(super) sizes: Option<BoxStream<'static, (u16, u16)>>,
    pub(super) keeps_characters_whole: bool,
}

impl Console {
    /// Sends this to the command's standard input, and closes that at the end.
    pub fn input(self, input: impl AsyncRead + Send + 'static) -> Self {
        Self { input: Some(Box::pin(input)), ..self }
    }

    /// Gives the command a terminal. Each item of `sizes` resizes it to that many columns and rows.
    pub fn terminal(self, sizes: impl Stream<Item = (u16, u16)> + Send + 'static) -> Self {
        Self { sizes: Some(sizes.fuse().boxed()), ..self }
    }

    /// Never splits a UTF-8 character between two chunks of output.
    pub fn whole_characters(self, keeps_characters_whole: bool) -> Self {
        Self { keeps_characters_whole, ..self }
    }
}

impl fmt::Debug for Console {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Console").finish_non_exhaustive()
    }
}

/// The streams that `console` needs, with a new gate if `is_gated`.
pub fn stdio_of(console: &Console, is_gated: bool) -> StdioMode {
    let gate = is_gated.then(crate::session::random);
    StdioMode { gate, has_input: console.input.is_some(), has_terminal: console.sizes.is_some() }
}
