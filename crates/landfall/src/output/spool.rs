//! A command's output on its way to this process's own streams.
//!
//! When a command ends, its container waits only seconds for the last of its output to be taken. So the output is
//! taken as fast as it comes, and what a slow reader is not ready for waits here: in memory, and then in a file that
//! has no name.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use landfall_engine::Channel;
use tokio::sync::oneshot;

use super::streams::Stream;

const MOST_IN_MEMORY: usize = 4 << 20;
const MOST_IN_THE_FILE: u64 = 1 << 30;

#[derive(Clone)]
pub(crate) struct Spool(Arc<(Mutex<Queue>, Condvar)>);

#[derive(Default)]
struct Queue {
    pieces: VecDeque<(Channel, Piece)>,
    in_memory: usize,
    file: Option<File>,
    file_length: u64,
    is_closed: bool,
    failure: Option<ErrorKind>,
}

enum Piece {
    Held(Vec<u8>),
    Stored { start: u64, length: u64 },
}

impl Spool {
    /// The spool, and what is answered once all that it had when it was closed has been written.
    pub(crate) fn start() -> (Self, oneshot::Receiver<()>) {
        let (spool, (done, is_done)) = (Self(Arc::default()), oneshot::channel());
        let writer = spool.clone();
        std::thread::spawn(move || {
            let failure = writer.write_all().err().map(|error| error.kind());
            writer.queue().failure = failure;
            let _ = done.send(());
        });
        (spool, is_done)
    }

    pub(super) fn push(&self, channel: Channel, bytes: &[u8]) {
        self.queue().push(channel, bytes);
        self.0.1.notify_one();
    }

    pub(crate) fn close(&self) {
        self.queue().is_closed = true;
        self.0.1.notify_one();
    }

    /// Whether the command has to wait for the reader after all.
    pub(super) fn is_full(&self) -> bool {
        let queue = self.queue();
        queue.failure.is_none() && (queue.file_length > MOST_IN_THE_FILE || queue.in_memory > 2 * MOST_IN_MEMORY)
    }

    pub(crate) fn failure(&self) -> Option<ErrorKind> {
        self.queue().failure
    }

    fn write_all(&self) -> io::Result<()> {
        loop {
            let idle = self.0.1.wait_while(self.queue(), |queue| queue.pieces.is_empty() && !queue.is_closed);
            let next = idle.unwrap_or_else(PoisonError::into_inner).pop()?;
            match next {
                Some((Channel::Stderr, bytes)) => Stream::Stderr.write_all(&bytes)?,
                Some((_, bytes)) => Stream::Stdout.write_all(&bytes)?,
                None => return Ok(()),
            }
        }
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Queue {
    fn push(&mut self, channel: Channel, bytes: &[u8]) {
        const LONGEST_PIECE: u64 = 256 << 10;
        if self.failure.is_some() {
            return;
        }
        let start = self.file_length;
        if self.in_memory < MOST_IN_MEMORY || self.store(bytes).is_err() {
            self.in_memory += bytes.len() + size_of::<(Channel, Piece)>();
            return self.pieces.push_back((channel, Piece::Held(bytes.to_vec())));
        }
        match self.pieces.back_mut() {
            Some((last, Piece::Stored { length, .. })) if *last == channel && *length < LONGEST_PIECE => {
                *length += bytes.len() as u64;
            }
            _ => self.pieces.push_back((channel, Piece::Stored { start, length: bytes.len() as u64 })),
        }
    }

    fn store(&mut self, bytes: &[u8]) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        file.seek(SeekFrom::Start(self.file_length))?;
        file.write_all(bytes)?;
        self.file_length += bytes.len() as u64;
        Ok(())
    }

    fn pop(&mut self) -> io::Result<Option<(Channel, Vec<u8>)>> {
        let Some((channel, piece)) = self.pieces.pop_front() else { return Ok(None) };
        let mut bytes = Vec::new();
        match (piece, &mut self.file) {
            (Piece::Held(held), _) => {
                self.in_memory -= held.len() + size_of::<(Channel, Piece)>();
                bytes = held;
            }
            (Piece::Stored { start, length }, Some(file)) => {
                file.seek(SeekFrom::Start(start))?;
                file.take(length).read_to_end(&mut bytes)?;
            }
            (Piece::Stored { .. }, None) => return Err(ErrorKind::NotFound.into()),
        }
        if self.pieces.is_empty() {
            (self.file, self.file_length) = (None, 0);
        }
        Ok(Some((channel, bytes)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stream_comes_out_whole_and_in_order_and_little_of_it_is_held() {
        let (mut queue, mut pushed, mut popped) = (Queue::default(), [vec![], vec![]], [vec![], vec![]]);
        for index in 0..3000_usize {
            let (channel, bytes) =
                (if index % 7 == 0 { Channel::Stderr } else { Channel::Stdout }, [index as u8; 9000]);
            pushed[channel as usize].extend(bytes);
            queue.push(channel, &bytes);
            if let Some((channel, bytes)) = (index % 9 == 0).then(|| queue.pop().unwrap()).flatten() {
                popped[channel as usize].extend(bytes);
            }
            assert!(queue.in_memory < MOST_IN_MEMORY + 10_000);
        }
        assert!(queue.file_length > 0);
        while let Some((channel, bytes)) = queue.pop().unwrap() {
            popped[channel as usize].extend(bytes);
        }
        assert!(pushed == popped);
    }
}
