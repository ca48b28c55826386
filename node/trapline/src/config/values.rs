//! How values are written, as functions for serde's `deserialize_with`.
//!
//! A variable or a flag is always text, so every value can be given as text. The `config` crate's
//! own conversions are too loose for that: they would take `log_file = false` for a file's name.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use bytesize::ByteSize;
use config::{Value, ValueKind as Kind};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use trapline_store::Location;

use crate::seeds::{self, Seed};
use crate::{LowPriority, NodeName, StartError};

/// Keeps every deadline within what a clock can count.
const LONGEST: Duration = Duration::from_hours(365 * 24);

/// A key's value. It is always `Some`, since serde calls no function for a key that isn't set.
pub(crate) type Read<'de, T, D> = Result<Option<T>, <D as Deserializer<'de>>::Error>;

/// A `host:port`. Only the form is checked: a host's name is resolved when it is used.
pub(super) struct Address(pub(super) String);

impl<'de> Deserialize<'de> for Address {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = text(input)?;
        match text.rsplit_once(':') {
            Some((host, port)) if !host.is_empty() && port.parse::<u16>().is_ok() => Ok(Self(text)),
            _ => Err(Error::custom(must_be("host:port", &text))),
        }
    }
}

/// Reads a string, or an integer as its digits.
fn text<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    match Value::deserialize(input)?.kind {
        kind @ (Kind::String(_) | Kind::I64(_) | Kind::I128(_)) => Ok(kind.to_string()),
        Kind::Float(_) => Err(Error::custom("must be a string or a whole number, not a fraction")),
        _ => Err(Error::custom("must be a string or an integer")),
    }
}

/// Reads a list of strings, or one string with `separator` between the items.
fn list<'de, D: Deserializer<'de>>(input: D, separator: char) -> Result<Vec<String>, D::Error> {
    let string = |item: Value| if let Kind::String(text) = item.kind { Some(text) } else { None };
    let items = match Value::deserialize(input)?.kind {
        Kind::Array(items) => items.into_iter().map(string).collect(),
        Kind::String(text) => Some(text.split(separator).map(str::to_owned).collect()),
        _ => None,
    };
    items.ok_or_else(|| Error::custom("must be a list of strings"))
}

/// Reads a string or an integer with `parse`, whose error says what the value must be.
pub(crate) fn parsed<'de, D: Deserializer<'de>, T>(
    input: D,
    parse: impl FnOnce(&str) -> Result<T, &'static str>,
) -> Read<'de, T, D> {
    let text = text(input)?;
    parse(&text).map(Some).map_err(|expected| Error::custom(must_be(expected, &text)))
}

pub(super) fn must_be(expected: &str, found: &str) -> String {
    format!("must be {expected}, not {found:?}")
}

pub(super) fn count<'de, D: Deserializer<'de>, T: FromStr>(input: D) -> Read<'de, T, D> {
    parsed(input, |text| whole_number(text).ok_or("a whole number in range"))
}

/// As in TOML, an underscore may stand between two digits.
pub(super) fn whole_number<T: FromStr>(text: &str) -> Option<T> {
    text.split('_').all(|group| !group.is_empty()).then(|| text.replace('_', ""))?.parse().ok()
}

pub(super) fn duration<'de, D: Deserializer<'de>>(input: D) -> Read<'de, Duration, D> {
    parsed(input, |text| match humantime::parse_duration(text) {
        Ok(duration) if duration <= LONGEST => Ok(duration),
        Ok(_) => Err("at most a year"),
        Err(_) => Err(r#"a duration with a unit, such as "15s" or "100ms""#),
    })
}

pub(super) fn size<'de, D: Deserializer<'de>>(input: D) -> Read<'de, usize, D> {
    parsed(input, |text| {
        let size = text.replace('_', "").parse::<ByteSize>().ok();
        size.and_then(|size| size.0.try_into().ok()).ok_or(r#"a size, such as "128 MiB""#)
    })
}

pub(super) fn low_priority<'de, D: Deserializer<'de>>(input: D) -> Read<'de, LowPriority, D> {
    parsed(input, |text| match text {
        "classic" => Ok(LowPriority::Classic),
        "weighted" => Ok(LowPriority::Weighted),
        _ => Err(r#""classic" or "weighted""#),
    })
}

pub(super) fn switch<'de, D: Deserializer<'de>>(input: D) -> Read<'de, bool, D> {
    let text = match Value::deserialize(input)?.kind {
        Kind::Array(_) | Kind::Table(_) => return Err(Error::custom("must be true or false")),
        kind => kind.to_string(),
    };
    text.parse().map(Some).map_err(|_| Error::custom(must_be("true or false", &text)))
}

pub(super) fn address<'de, D: Deserializer<'de>>(input: D) -> Read<'de, String, D> {
    Ok(Some(Address::deserialize(input)?.0))
}

pub(super) fn own_name<'de, D: Deserializer<'de>>(input: D) -> Read<'de, String, D> {
    let name = text(input)?;
    seeds::check_name(&name).map(Some).map_err(Error::custom)
}

pub(super) fn store<'de, D: Deserializer<'de>>(input: D) -> Read<'de, Location, D> {
    text(input)?.parse().map(Some).map_err(Error::custom)
}

/// In a text the words have commas between them.
pub(super) fn words<'de, D: Deserializer<'de>>(input: D) -> Read<'de, Vec<String>, D> {
    let items = list(input, ',')?;
    let words = items.iter().map(|word| word.trim()).filter(|word| !word.is_empty());
    Ok(Some(words.map(str::to_owned).collect()))
}

pub(super) fn node_names<'de, D: Deserializer<'de>>(input: D) -> Read<'de, Vec<NodeName>, D> {
    let names = words(input)?.into_iter().flatten();
    names.map(|name| name.parse().map(Some).map_err(Error::custom)).collect()
}

pub(super) fn seeds<'de, D: Deserializer<'de>>(input: D) -> Read<'de, Vec<String>, D> {
    let check = |seed: String| match seed.parse() {
        Ok(Seed::Node(name)) => Ok(Some(name.to_string())),
        Ok(Seed::Dns(_)) => Ok(Some(seed)),
        Err(StartError::Setting { expected, .. }) => Err(Error::custom(must_be(expected, &seed))),
        Err(error) if seed.contains('@') => Err(Error::custom(error)),
        Err(error) => Err(Error::custom(format_args!("{error}, or dns:host for all at a host"))),
    };
    words(input)?.into_iter().flatten().map(check).collect()
}

pub(crate) fn path<'de, D: Deserializer<'de>>(input: D) -> Read<'de, PathBuf, D> {
    parsed(input, expand_home)
}

/// In a text the paths have colons between them, as in `PATH`.
pub(super) fn paths<'de, D: Deserializer<'de>>(input: D) -> Read<'de, Vec<PathBuf>, D> {
    let items = list(input, ':')?;
    let expand = |text: &String| {
        expand_home(text).map(Some).map_err(|expected| Error::custom(must_be(expected, text)))
    };
    items.iter().filter(|text| !text.is_empty()).map(expand).collect()
}

/// Taken as it stands, `~/cookie` would make a folder called `~`, with a new cookie in it.
pub(super) fn expand_home(path: &str) -> Result<PathBuf, &'static str> {
    match path.strip_prefix("~/") {
        Some(rest) => {
            Ok(std::env::home_dir().ok_or("a full path, as there is no home")?.join(rest))
        }
        None if path.is_empty() => Err("a path"),
        None => Ok(path.into()),
    }
}
