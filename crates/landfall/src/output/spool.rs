//! Buffers the output of `run` between the container and this process's standard streams.
//!
//! After the command exits, its container waits only seconds for the remaining output to be read. So output is read as
//! fast as it arrives, and buffered for a slow consumer: first in memory, then in an anonymous temporary file.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use landfall_engine::Channel;
use tokio::sync::oneshot;

use super::streams::Stream;

const MAX_MEMORY_BYTES: usize = 4 << 20;
const MAX_FILE_BYTES: u64 = 1 << 30;

#[derive(Clone)]
pub(crate) struct Spool(Arc<(Mutex<Queue>, Condvar)>);

#[derive(Default)]
struct Queue {
    chunks: VecDeque<(Channel, Chunk)>,
    in_memory: usize,
    file: Option<File>,
    file_length: u64,
    is_closed: bool,
    failure: Option<ErrorKind>,
}

enum Chunk {
    InMemory(Vec<u8>),
    InFile { start: u64, length: u64 },
}

impl Spool {
    /// The receiver completes once the spool is closed and drained, or a write has failed.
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

    /// A full spool applies backpressure to the command.
    pub(super) fn is_full(&self) -> bool {
        let queue = self.queue();
        queue.failure.is_none() && (queue.file_length > MAX_FILE_BYTES || queue.in_memory > 2 * MAX_MEMORY_BYTES)
    }

    pub(crate) fn failure(&self) -> Option<ErrorKind> {
        self.queue().failure
    }

    fn write_all(&self) -> io::Result<()> {
        loop {
            let idle = self.0.1.wait_while(self.queue(), |queue| queue.chunks.is_empty() && !queue.is_closed);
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
        const MAX_CHUNK_BYTES: u64 = 256 << 10;
        if self.failure.is_some() {
            return;
        }
        let start = self.file_length;
        if self.in_memory < MAX_MEMORY_BYTES || self.store(bytes).is_err() {
            self.in_memory += bytes.len() + size_of::<(Channel, Chunk)>();
            return self.chunks.push_back((channel, Chunk::InMemory(bytes.to_vec())));
        }
        match self.chunks.back_mut() {
            Some((last, Chunk::InFile { length, .. })) if *last == channel && *length < MAX_CHUNK_BYTES => {
                *length += bytes.len() as u64;
            }
            _ => self.chunks.push_back((channel, Chunk::InFile { start, length: bytes.len() as u64 })),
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
        let Some((channel, chunk)) = self.chunks.pop_front() else { return Ok(None) };
        let mut bytes = Vec::new();
        match (chunk, &mut self.file) {
            (Chunk::InMemory(held), _) => {
                self.in_memory -= held.len() + size_of::<(Channel, Chunk)>();
                bytes = held;
            }
            (Chunk::InFile { start, length }, Some(file)) => {
                file.seek(SeekFrom::Start(start))?;
                file.take(length).read_to_end(&mut bytes)?;
            }
            (Chunk::InFile { .. }, None) => return Err(ErrorKind::NotFound.into()),
        }
        if self.chunks.is_empty() {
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
            assert!(queue.in_memory < MAX_MEMORY_BYTES + 10_000);
        }
        assert!(queue.file_length > 0);
        while let Some((channel, bytes)) = queue.pop().unwrap() {
            popped[channel as usize].extend(bytes);
        }
        assert!(pushed == popped);
    }
}
