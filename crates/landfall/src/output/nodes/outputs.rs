//! Stores each node's output on disk until the run ends, and prints identical outputs once.

use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use landfall_engine::{Channel, Fault};

use crate::output::Output;
use crate::output::palette::Palette;
use crate::output::text::{sanitize, sanitize_keeping_tabs};

/// Longer lines are split.
const MAX_LINE_BYTES: usize = 64 << 10;
/// With `.log`, this is the 255-byte limit of a file name.
const MAX_NAME_BYTES: usize = 251;

pub(super) struct Outputs {
    /// All nodes' chunks, in an anonymous temporary file. `None` if the output will not be printed.
    store: Option<File>,
    folder: Option<PathBuf>,
    /// Standard output and standard error. Their interleaving is arbitrary, so they are compared separately.
    nodes: BTreeMap<String, [Stream; 2]>,
    failure: Option<String>,
}

#[derive(Default)]
struct Stream {
    chunks: Vec<Range<u64>>,
    hash: DefaultHasher,
}

impl Outputs {
    pub(super) fn new(is_shown: bool, folder: Option<&Path>) -> Result<Self, Fault> {
        let store = is_shown.then(tempfile::tempfile).transpose();
        let store = store.map_err(|error| {
            Fault::new(format!("cannot create a temporary file for the output: {error}")).with_hint("check TMPDIR")
        })?;
        if let Some(folder) = folder {
            let probe = fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
            probe.map_err(|error| {
                Fault::new(format!("cannot write in the folder {folder:?}: {error}")).with_hint("check --output-dir")
            })?;
        }
        Ok(Self { store, folder: folder.map(Path::to_owned), nodes: BTreeMap::new(), failure: None })
    }

    /// Otherwise a node that never runs would keep the log of an earlier run.
    pub(super) fn remove_stale_log(&mut self, node: &str) {
        let removed =
            self.log_path(node).filter(|log| log.exists() && !self.nodes.contains_key(node)).map(fs::remove_file);
        self.record_failure(removed.unwrap_or(Ok(())));
    }

    pub(super) fn begin(&mut self, node: &str) {
        if !self.nodes.contains_key(node) {
            self.nodes.insert(node.to_owned(), Default::default());
            let made = self.log_path(node).map(File::create).transpose();
            self.record_failure(made.map(drop));
        }
    }

    pub(super) fn push(&mut self, chunk: &landfall_engine::Output) {
        let node = chunk.node.as_deref().unwrap_or_default();
        self.begin(node);
        let logged = self.log_path(node).map(|log| OpenOptions::new().append(true).open(log)?.write_all(&chunk.bytes));
        self.record_failure(logged.unwrap_or(Ok(())));
        let stored = self.store(node, chunk);
        self.record_failure(stored);
    }

    pub(super) fn has(&self, node: &str) -> bool {
        self.nodes.get(node).is_some_and(|streams| streams.iter().any(|stream| !stream.chunks.is_empty()))
    }

    pub(super) fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }

    /// Prints the most common output first, so that the outliers end up next to the results table.
    pub(super) fn show(&mut self, output: &mut Output) {
        let mut groups: BTreeMap<[u64; 2], Vec<&str>> = BTreeMap::new();
        for (node, streams) in self.nodes.iter().filter(|(node, _)| self.has(node)) {
            groups.entry(streams.each_ref().map(|stream| stream.hash.finish())).or_default().push(node);
        }
        let mut groups: Vec<Vec<&str>> = groups.into_values().collect();
        groups.sort_by_key(|nodes| (std::cmp::Reverse(nodes.len()), nodes[0]));
        let shown = groups.iter().try_for_each(|nodes| {
            let count = if nodes.len() > 1 { format!(" ({} nodes)", nodes.len()) } else { String::new() };
            output.write(&format!(
                "{}\n",
                Palette::of_stdout().strong(&format!("── {}{count}", sanitize(&nodes.join(", "))))
            ));
            let store = self.store.iter();
            store
                .flat_map(|store| self.nodes[nodes[0]].iter().map(move |stream| (store, stream)))
                .try_for_each(|(store, stream)| stream.show(store, output))?;
            output.write("\n");
            Ok(())
        });
        self.record_failure(shown);
    }

    fn store(&mut self, node: &str, chunk: &landfall_engine::Output) -> io::Result<()> {
        let Some((store, streams)) = self.store.as_mut().zip(self.nodes.get_mut(node)) else { return Ok(()) };
        let (stream, start) = (&mut streams[usize::from(chunk.stream != Channel::Stdout)], store.stream_position()?);
        store.write_all(&chunk.bytes)?;
        stream.hash.write(&chunk.bytes);
        stream.chunks.push(start..start + chunk.bytes.len() as u64);
        Ok(())
    }

    fn log_path(&self, node: &str) -> Option<PathBuf> {
        let name = node.replace(['/', '\\'], "_");
        Some(self.folder.as_ref()?.join(format!("{}.log", &name[..name.floor_char_boundary(MAX_NAME_BYTES)])))
    }

    fn record_failure(&mut self, result: io::Result<()>) {
        self.failure =
            self.failure.take().or(result.err().map(|error| format!("some of the output could not be saved: {error}")));
    }
}

impl Stream {
    fn show(&self, mut store: &File, output: &mut Output) -> io::Result<()> {
        let mut print = |line: &[u8]| {
            let text = String::from_utf8_lossy(line);
            output.write(&format!("{}\n", sanitize_keeping_tabs(text.trim_end_matches('\n').trim_end_matches('\r'))));
        };
        let mut rest = Vec::new();
        for chunk in &self.chunks {
            store.seek(SeekFrom::Start(chunk.start))?;
            store.take(chunk.end - chunk.start).read_to_end(&mut rest)?;
            let whole = match rest.iter().rposition(|byte| *byte == b'\n') {
                None if rest.len() > MAX_LINE_BYTES => rest.len(),
                end => end.map_or(0, |end| end + 1),
            };
            rest[..whole].split_inclusive(|byte| *byte == b'\n').for_each(&mut print);
            rest.drain(..whole);
        }
        rest.split_inclusive(|byte| *byte == b'\n').for_each(print);
        Ok(())
    }
}
