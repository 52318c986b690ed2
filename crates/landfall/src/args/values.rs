//! Parsers for argument values: `KEY=VALUE`, `none`, and addresses.

use std::ffi::OsStr;
use std::fmt::Display;
use std::net::SocketAddr;
use std::str::FromStr;
use std::time::Duration;

use clap::builder::TypedValueParser;
use clap::error::ErrorKind;
use landfall_core::duration;
use landfall_engine::InvalidValue;

#[derive(Clone)]
pub(crate) struct Pair<T>(pub(crate) String, pub(crate) T);

impl<T: FromStr<Err: Display>> FromStr for Pair<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, value) = text.split_once('=').ok_or("it has no \"=\"")?;
        Ok(Self(key.to_owned(), value.parse().map_err(|error: T::Err| error.to_string())?))
    }
}

#[derive(Clone)]
pub(crate) struct EnvVar(pub(crate) String, pub(crate) String);

/// Unlike clap's parsers, never quotes the argument in an error: it may be a secret.
#[derive(Clone)]
pub(crate) struct EnvVarParser {
    inherits: bool,
}

impl EnvVar {
    /// Also accepts a bare `KEY`, whose value is taken from this process's environment.
    pub(crate) fn inheriting_parser() -> EnvVarParser {
        EnvVarParser { inherits: true }
    }

    pub(crate) fn parser() -> EnvVarParser {
        EnvVarParser { inherits: false }
    }
}

impl TypedValueParser for EnvVarParser {
    type Value = EnvVar;

    fn parse_ref(&self, command: &clap::Command, _: Option<&clap::Arg>, text: &OsStr) -> Result<EnvVar, clap::Error> {
        let refuse = |why: &str| clap::Error::raw(ErrorKind::InvalidValue, format!("{why}\n")).with_cmd(command);
        let text = text.to_str().ok_or_else(|| refuse("a variable is not valid UTF-8"))?;
        let (name, value) = match text.split_once('=') {
            Some((name, value)) => (name, value.to_owned()),
            None if self.inherits => {
                let why = "a variable has no \"=\", and is not set in your environment; write KEY=VALUE";
                (text, std::env::var(text).map_err(|_| refuse(why))?)
            }
            None => return Err(refuse("a variable has no \"=\"; write KEY=VALUE, in quotes if it has spaces")),
        };
        landfall_core::container::check_variable(name, &value).map_err(|error| refuse(&error.to_string()))?;
        Ok(EnvVar(name.to_owned(), value))
    }
}

#[derive(Clone)]
pub(crate) struct OrNone<T>(pub(crate) Option<T>);

impl<T: FromStr> FromStr for OrNone<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        (text != "none").then(|| text.parse()).transpose().map(Self)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Range(pub(crate) u32, pub(crate) u32);

impl FromStr for Range {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let ends = text.split_once("..").and_then(|(from, to)| Some(Self(from.parse().ok()?, to.parse().ok()?)));
        ends.ok_or("write two whole numbers, like 4..7")
    }
}

/// Parses `HOST:PORT`, or `:PORT` for all interfaces.
pub(crate) fn listen_address(text: &str) -> Result<SocketAddr, String> {
    let address = match text.rsplit_once(':') {
        Some(("", port)) => format!("0.0.0.0:{port}"),
        Some(("localhost", port)) => format!("127.0.0.1:{port}"),
        _ => text.to_owned(),
    };
    address.parse().map_err(|_| "write it like 127.0.0.1:8080, or :8080 for all interfaces".to_owned())
}

/// A duration, or `none`.
#[derive(Clone, Copy)]
pub(crate) struct Timeout(pub(crate) Option<Duration>);

impl FromStr for Timeout {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        match text {
            "none" => Ok(Self(None)),
            // Zero is ambiguous: in kubectl it means "forever" for some commands and "do not wait" for others.
            _ if duration::parse(text)?.is_zero() => {
                Err(InvalidValue::new("a timeout must be above zero; none waits forever"))
            }
            _ => Ok(Self(Some(duration::parse(text)?))),
        }
    }
}
