//! The stored form of an app's hosts: null, one name, or a list.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Deserialize)]
#[serde(untagged)]
enum Stored {
    One(Option<String>),
    Many(Vec<String>),
}

pub(super) fn serialize<S: Serializer>(hosts: &[String], serializer: S) -> Result<S::Ok, S::Error> {
    if hosts.len() > 1 { hosts.serialize(serializer) } else { hosts.first().serialize(serializer) }
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    Ok(match Stored::deserialize(deserializer)? {
        Stored::One(host) => Vec::from_iter(host),
        Stored::Many(hosts) => hosts,
    })
}
