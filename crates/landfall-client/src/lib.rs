//! A client of `landfall serve`, for `landfall remote`. It is internal, and has no stable API.

mod api;
mod folder;
mod login;
mod workload;

pub use self::api::{Client, Error};
pub use self::folder::{Packed, Unpacked, pack, unpack};
pub use self::login::Login;
pub use self::workload::Workload;
