//! The forms of values: `KEY=VALUE`, `none`, and addresses.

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
        let (key, value) = text.split_once('=').ok_or("it needs an \"=\" between its two sides")?;
        Ok(Self(key.to_owned(), value.parse().map_err(|error: T::Err| error.to_string())?))
    }
}

/// A variable and its value, which may be a secret.
#[derive(Clone)]
pub(crate) struct Variable(pub(crate) String, pub(crate) String);

/// clap's own errors quote the argument, and these do not.
#[derive(Clone)]
pub(crate) struct VariableParser {
    inherits: bool,
}

impl Variable {
    /// Reads `KEY=VALUE`, and takes the value of a `KEY` alone from this process's environment.
    pub(crate) fn or_inherited() -> VariableParser {
        VariableParser { inherits: true }
    }

    pub(crate) fn spelled_out() -> VariableParser {
        VariableParser { inherits: false }
    }
}

impl TypedValueParser for VariableParser {
    type Value = Variable;

    fn parse_ref(&self, command: &clap::Command, _: Option<&clap::Arg>, text: &OsStr) -> Result<Variable, clap::Error> {
        let refuse = |why: &str| clap::Error::raw(ErrorKind::InvalidValue, format!("{why}\n")).with_cmd(command);
        let text = text.to_str().ok_or_else(|| refuse("a variable is not valid UTF-8"))?;
        let (name, value) = match text.split_once('=') {
            Some((name, value)) => (name, value.to_owned()),
            None if self.inherits => {
                let why = "a variable has no \"=\", and is not set here either; write KEY=VALUE";
                (text, std::env::var(text).map_err(|_| refuse(why))?)
            }
            None => return Err(refuse("a variable has no \"=\"; write KEY=VALUE, in quotes if it has spaces")),
        };
        landfall_core::container::check_variable(name, &value).map_err(|error| refuse(&error.to_string()))?;
        Ok(Variable(name.to_owned(), value))
    }
}

/// A value, or `none`.
#[derive(Clone)]
pub(crate) struct OrNone<T>(pub(crate) Option<T>);

impl<T: FromStr> FromStr for OrNone<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        (text != "none").then(|| text.parse()).transpose().map(Self)
    }
}

/// Reads `HOST:PORT`, or `:PORT` for every address of the machine.
pub(crate) fn listen_address(text: &str) -> Result<SocketAddr, String> {
    let spelled_out = match text.rsplit_once(':') {
        Some(("", port)) => format!("0.0.0.0:{port}"),
        Some(("localhost", port)) => format!("127.0.0.1:{port}"),
        _ => text.to_owned(),
    };
    spelled_out.parse().map_err(|_| "write it like 127.0.0.1:8080, or :8080 for every address".to_owned())
}

/// A duration, or `none`.
#[derive(Clone, Copy)]
pub(crate) struct Timeout(pub(crate) Option<Duration>);

impl FromStr for Timeout {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        match text {
            "none" => Ok(Self(None)),
            // To kubectl, zero means "for ever" in one command and "at once" in another.
            _ if duration::parse(text)?.is_zero() => {
                Err(InvalidValue::new("a timeout must be above zero; none waits for ever"))
            }
            _ => Ok(Self(Some(duration::parse(text)?))),
        }
    }
}
