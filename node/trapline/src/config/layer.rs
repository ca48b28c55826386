//! One source of settings, and the two that give them as text: variables and flags.

use std::collections::HashMap;
use std::env;
use std::path::PathBuf;

use config::{Map, Source, Value};

use super::ConfigError;
use super::keys::{self, KEYS};

const PREFIX: &str = "TRAPLINE_";

#[derive(Debug, Clone, Default)]
pub(crate) struct Layer {
    pub(super) values: Map<String, Value>,
    /// Where each key was set, as an error names it. A key in a table is `table.key` here.
    pub(super) origins: HashMap<String, String>,
    /// What this layer's paths are relative to.
    pub(super) folder: PathBuf,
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
    format!("{PREFIX}{}", key.to_uppercase())
}

/// Warns of variables that are nearly a key's. One may be another program's, so it is no error, and
/// it has to be more like the key than a name in the file does.
pub(crate) fn warn_of_misspelt_variables() {
    for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        let meant = name.strip_prefix(PREFIX).and_then(|key| keys::closest(key, "config", 0.65));
        if let Some(meant) = meant.map(variable).filter(|meant| *meant != name) {
            tracing::warn!(variable = ?name, "unknown variable; did you mean {meant}?");
        }
    }
}
