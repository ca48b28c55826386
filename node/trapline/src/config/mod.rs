//! Settings from a config file, from variables and from flags.
//!
//! All three give a [key](keys) a value as text, so each setting has one name, one syntax and one
//! set of errors. Whichever is applied last wins.

mod file;
mod keys;
#[cfg(test)]
mod tests;

use std::env;
use std::path::Path;

use self::keys::{KEYS, Key};
use crate::{NodeBuilder, cookie, logging, text};

/// The commented config.
const REFERENCE: &str = include_str!("node.toml");

/// The config that `init` writes, beside the certificates that it names.
pub(crate) fn with_tls() -> String {
    REFERENCE.replace("\n#   tls_", "\ntls_")
}

/// Warns of variables that are nearly a key's. They are no errors, since other programs may set
/// some that begin alike, as Kubernetes does for a service called `trapline`.
pub(crate) fn warn_of_misspelt_variables() {
    let variables = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    for variable in variables.filter(|name| name.starts_with("TRAPLINE_")) {
        let typos = |known: &String| strsim::damerau_levenshtein(known, &variable);
        let closest = KEYS.iter().map(Key::variable).min_by_key(typos);
        if let Some(meant) = closest.filter(|known| (1..=2).contains(&typos(known))) {
            tracing::warn!(?variable, "unknown variable; did you mean {meant}?");
        }
    }
}

/// A config that can't be used. It prints as one line, with the file, the line and the key.
#[derive(Debug, thiserror::Error)]
#[error("{}", text::one_line(&format!("{place}: {problem}")))]
pub struct ConfigError {
    place: String,
    problem: String,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Config {
    pub(crate) node: NodeBuilder,
    pub(crate) log: logging::Options,
}

impl From<NodeBuilder> for Config {
    fn from(node: NodeBuilder) -> Self {
        Self { node, ..Self::default() }
    }
}

impl Config {
    /// Applies each `TRAPLINE_<KEY>` that is set and not empty.
    pub(crate) fn with_environment(mut self) -> Result<Self, ConfigError> {
        for key in KEYS {
            let variable = key.variable();
            if let Some(value) = env::var_os(&variable).filter(|value| !value.is_empty()) {
                let value = value.to_str().ok_or_else(|| "it is not UTF-8".to_owned());
                let set = value.and_then(|value| key.set(self, value, Path::new("")));
                self = set.map_err(|problem| ConfigError { place: variable, problem })?;
            }
        }
        if cookie::is_in_environment() {
            self.node.cookie = cookie::Source::Usual;
        }
        Ok(self)
    }

    /// Applies the flag for `key`, if it was given.
    pub(crate) fn with_flag(self, key: &str, value: Option<&str>) -> Result<Self, ConfigError> {
        let Some(value) = value else { return Ok(self) };
        let set = Key::named(key).and_then(|key| key.set(self, value, Path::new("")));
        set.map_err(|problem| ConfigError {
            place: format!("--{}", key.replace('_', "-")),
            problem,
        })
    }
}
