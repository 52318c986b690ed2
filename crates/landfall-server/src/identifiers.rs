//! Random ids, and hashes of secrets.

use sha2::{Digest, Sha256};

pub(crate) fn is_workload_id(text: &str) -> bool {
    is_hex(text, 16)
}

pub(crate) fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.chars().all(|c| c.is_ascii_hexdigit())
}

pub(crate) fn random(bytes: usize) -> Result<String, getrandom::Error> {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).map(|()| hex(&random))
}

/// Each part is prefixed with its length, so that `["ab", "c"]` and `["a", "bc"]` differ.
pub(crate) fn hash(parts: &[&str]) -> String {
    let add = |hasher: Sha256, part: &&str| hasher.chain_update((part.len() as u64).to_be_bytes()).chain_update(part);
    hex(&parts.iter().fold(Sha256::new(), add).finalize())
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
