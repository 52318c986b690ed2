//! Emitting a command's output as events.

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
    markers: Option<ExitMarkers>,
    /// An incomplete UTF-8 character per stream, if characters are kept whole.
    partial_chars: Option<[Vec<u8>; 2]>,
}

impl OutputEmitter {
    pub(super) fn new(
        session: &Arc<Session>,
        source: ContainerRef,
        stdio: StdioMode,
        keeps_characters_whole: bool,
    ) -> Self {
        let partial_chars = keeps_characters_whole.then(Default::default);
        Self { session: session.clone(), source, markers: ExitMarkers::of(stdio), partial_chars }
    }

    pub(super) async fn write(&mut self, stream: Channel, bytes: Vec<u8>) {
        let bytes = match &mut self.markers {
            Some(markers) => markers.sift(stream, bytes),
            None => bytes,
        };
        self.emit_chunk(stream, bytes).await;
    }

    pub(super) fn expects_exit_markers(&self) -> bool {
        self.markers.is_some()
    }

    /// How the command ended, once the gate's exit markers have been seen.
    pub(super) fn exit(&self) -> Option<Exit> {
        self.markers.as_ref()?.exit()
    }

    /// Whether output is held back because it may be the start of an exit marker.
    pub(super) fn is_holding(&self) -> bool {
        self.markers.as_ref().is_some_and(ExitMarkers::is_holding)
    }

    pub(super) async fn release(&mut self) {
        for stream in CHANNELS {
            let bytes = self.markers.as_mut().map(|markers| markers.release(stream)).unwrap_or_default();
            self.emit_chunk(stream, bytes).await;
        }
    }

    pub(super) fn gap(&self, message: String) {
        self.session.events.emit(self.source.gap(message));
    }

    pub(super) async fn finish(&mut self) {
        self.release().await;
        for (stream, bytes) in CHANNELS.into_iter().zip(self.partial_chars.take().unwrap_or_default()) {
            self.emit_chunk(stream, bytes).await;
        }
    }

    async fn emit_chunk(&mut self, stream: Channel, mut bytes: Vec<u8>) {
        if let Some(partial) = self.partial_chars.as_mut().map(|partial| &mut partial[stream as usize]) {
            bytes.splice(..0, partial.drain(..));
            if let Some(cut) = str::from_utf8(&bytes).err().filter(|error| error.error_len().is_none()) {
                *partial = bytes.split_off(cut.valid_up_to());
            }
        }
        if !bytes.is_empty() {
            let length = bytes.len();
            let output = Output { stream, bytes, node: self.source.node.clone() };
            self.session.events.emit_paced(Event::Output(output), length).await;
        }
    }
}
