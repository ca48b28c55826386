//! One source of settings, and the two that give them as text: variables and flags.

use std::collections::HashMap;
use std::env;
use std::path::PathBuf;

use config::{Map, Source, Value};

use super::ConfigError;
use super::keys::{self, KEYS};
use super::section::{Section, Setting};

const PREFIX: &str = "TRAPLINE_";

#[derive(Debug, Clone, Default)]
pub(crate) struct Layer {
    pub(super) values: Map<String, Value>,
    /// Where each key was set, as an error names it. A key in a table is `table.key` here.
    pub(super) origins: HashMap<String, String>,
    /// What this layer's paths are relative to.
    pub(super) folder: PathBuf,
    /// The program's own tables, by name. Only a file has them.
    pub(super) sections: HashMap<String, Setting>,
}

impl Layer {
    /// Each key's variable, if it is set and not empty. No other is read: `TRAPLINE_COOKIE` is a
    /// secret, and Kubernetes sets some with the same prefix for a service called `trapline`.
    pub(crate) fn variables() -> Result<Self, ConfigError> {
        let mut layer = Self::default();
        for key in KEYS {
            let name = variable(key);
            if let Some(value) = env::var_os(&name).filter(|value| !value.is_empty()) {
                let text = value.to_str().ok_or(ConfigError::new(&name, "it is not UTF-8"))?;
                layer.insert(key, text.into(), name);
            }
        }
        Ok(layer)
    }

    /// Takes each key with the value of its flag, if that was given.
    pub(crate) fn flags(flags: &[(&str, Option<&str>)]) -> Self {
        let mut layer = Self::default();
        for &(key, text) in flags {
            if let Some(text) = text {
                layer.insert(key, text.into(), format!("--{}", key.replace('_', "-")));
            }
        }
        layer
    }

    pub(super) fn insert(&mut self, key: &str, value: Value, origin: String) {
        self.values.insert(key.to_owned(), value);
        self.origins.insert(key.to_owned(), origin);
    }
}

impl Source for Layer {
    fn clone_into_box(&self) -> Box<dyn Source + Send + Sync> {
        Box::new(self.clone())
    }

    fn collect(&self) -> Result<Map<String, Value>, config::ConfigError> {
        Ok(self.values.clone())
    }
}

pub(super) fn variable(key: &str) -> String {
    format!("{PREFIX}{}", key.to_uppercase().replace('-', "_"))
}

/// A variable that looks like a key's, and is none. It may be another program's, so it is no error.
#[derive(Debug, PartialEq)]
pub(crate) struct UnknownVariable {
    pub(super) name: String,
    pub(super) meant: Option<String>,
}

impl UnknownVariable {
    pub(crate) fn warn(&self) {
        let hint = self.meant.as_ref().map(|meant| format!("; did you mean {meant}?"));
        tracing::warn!(variable = ?self.name, "unknown variable{}", hint.unwrap_or_default());
    }
}

/// The variables outside `sections` that are nearly one of the node's. They have to be more like the
/// key than a name in the file does.
pub(crate) fn misspelt_variables(sections: &[Section]) -> Vec<UnknownVariable> {
    let misspelt = |name: String| {
        let known = KEYS.iter().copied().chain(["config"]);
        let meant = variable(keys::closest(name.strip_prefix(PREFIX)?, known, 0.65)?);
        let is_theirs = sections.iter().any(|section| name.starts_with(&section.prefix()));
        (meant != name && !is_theirs).then_some(UnknownVariable { name, meant: Some(meant) })
    };
    env::vars_os().filter_map(|(name, _)| misspelt(name.into_string().ok()?)).collect()
}
