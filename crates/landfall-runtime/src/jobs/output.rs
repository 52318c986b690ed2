//! A command's output, as events.

use std::sync::Arc;

use landfall_core::gate::{Exit, ExitMarkers, StdioMode};
use landfall_core::logs::Channel;

use crate::event::{Event, Output};
use crate::logs::ContainerRef;
use crate::session::Session;

const CHANNELS: [Channel; 2] = [Channel::Stdout, Channel::Stderr];

pub(super) struct OutputEmitter {
    session: Arc<Session>,
    source: ContainerRef,
    seals: Option<ExitMarkers>,
    /// The start of a character in each stream, where characters are kept whole.
    held: Option<[Vec<u8>; 2]>,
}

impl OutputEmitter {
    pub(super) fn new(
        session: &Arc<Session>,
        source: ContainerRef,
        stdio: StdioMode,
        keeps_characters_whole: bool,
    ) -> Self {
        let held = keeps_characters_whole.then(Default::default);
        Self { session: session.clone(), source, seals: ExitMarkers::of(stdio), held }
    }

    pub(super) async fn say(&mut self, stream: Channel, bytes: Vec<u8>) {
        let bytes = match &mut self.seals {
            Some(seals) => seals.sift(stream, bytes),
            None => bytes,
        };
        self.pass_on(stream, bytes).await;
    }

    pub(super) fn expects_seals(&self) -> bool {
        self.seals.is_some()
    }

    /// How the command ended, once its gate has said that there is no more output.
    pub(super) fn exit(&self) -> Option<Exit> {
        self.seals.as_ref()?.exit()
    }

    /// Whether output waits because it may be the start of a seal.
    pub(super) fn is_holding(&self) -> bool {
        self.seals.as_ref().is_some_and(ExitMarkers::is_holding)
    }

    pub(super) async fn release(&mut self) {
        for stream in CHANNELS {
            let bytes = self.seals.as_mut().map(|seals| seals.release(stream)).unwrap_or_default();
            self.pass_on(stream, bytes).await;
        }
    }

    pub(super) fn gap(&self, message: String) {
        self.session.events.emit(self.source.gap(message));
    }

    pub(super) async fn finish(&mut self) {
        self.release().await;
        for (stream, bytes) in CHANNELS.into_iter().zip(self.held.take().unwrap_or_default()) {
            self.pass_on(stream, bytes).await;
        }
    }

    async fn pass_on(&mut self, stream: Channel, mut bytes: Vec<u8>) {
        if let Some(held) = self.held.as_mut().map(|held| &mut held[stream as usize]) {
            bytes.splice(..0, held.drain(..));
            if let Some(cut) = str::from_utf8(&bytes).err().filter(|error| error.error_len().is_none()) {
                *held = bytes.split_off(cut.valid_up_to());
            }
        }
        if !bytes.is_empty() {
            let length = bytes.len();
            self.session
                .events
                .emit_paced(Event::Output(Output { stream, bytes, node: self.source.node.clone() }), length)
                .await;
        }
    }
}
