//! Reading containers' logs.

pub mod reader;
mod request;
mod streams;
mod tail;

pub use self::reader::LogEvent;
pub use self::request::{ContainerRef, LogRange};
pub use self::streams::{LineEmitter, Streams, forbidden};
pub use self::tail::tail;
