//! The ledger: each node's state in nine bytes, so that 5,000 nodes fit in one object however long their names are.
//!
//! A stored format. For each node: its key as eight big-endian bytes, then a letter for its state. The whole is base64.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

use crate::secrets;
use crate::status::{NodeResult, NodeState};

const LETTERS: [(NodeState, u8); 7] = [
    (NodeState::Pending, b'p'),
    (NodeState::Running, b'r'),
    (NodeState::Succeeded, b's'),
    (NodeState::Failed, b'f'),
    (NodeState::Skipped, b'k'),
    (NodeState::NotRun, b'n'),
    (NodeState::Stopped, b'x'),
];

/// A run's state as last saved in the DaemonJob's status.
#[derive(Debug, Default)]
pub struct Recorded {
    pub(super) states: BTreeMap<u64, NodeState>,
    /// Only the results that fitted in the status.
    pub(super) results: BTreeMap<String, NodeResult>,
}

/// The first eight bytes of the SHA-256 of the parts, joined by newlines.
pub(super) fn key(parts: &[&str]) -> u64 {
    Sha256::digest(parts.join("\n")).iter().take(8).fold(0, |key, byte| key << 8 | u64::from(*byte))
}

pub(super) fn encode(states: impl Iterator<Item = (u64, NodeState)>) -> String {
    let letter = |state| LETTERS.into_iter().find(|(known, _)| *known == state).map(|(_, letter)| letter);
    let bytes: Vec<u8> = states.flat_map(|(key, state)| key.to_be_bytes().into_iter().chain(letter(state))).collect();
    secrets::encode(&bytes)
}

pub(super) fn decode(text: &str) -> Option<BTreeMap<u64, NodeState>> {
    let bytes = secrets::decode(text)?;
    let (entries, rest) = bytes.as_chunks::<9>();
    let entry = |[key @ .., letter]: &[u8; 9]| {
        Some((u64::from_be_bytes(*key), LETTERS.into_iter().find(|(_, known)| known == letter)?.0))
    };
    entries.iter().map(entry).collect::<Option<_>>().filter(|_| rest.is_empty())
}
