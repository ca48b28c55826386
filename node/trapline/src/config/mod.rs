//! Settings from a config file, from variables and from flags.
//!
//! Each of those is a [`Layer`]. The `config` crate merges the layers, and serde reads the result
//! into structs: the node's [keys], and the logger's. A struct ignores the keys of the others, since
//! each layer has checked its own names. An error is traced back to the layer that gave the value.
//!
//! A program's own keys are in a [`Section`], whose struct says which there are.

mod file;
mod keys;
pub(crate) mod layer;
mod section;
#[cfg(all(test, feature = "cli"))]
mod tests;
pub(crate) mod values;

use std::path::Path;

use serde::de::DeserializeOwned;

use self::keys::NodeKeys;
pub(crate) use self::layer::{Layer, UnknownVariable};
pub(crate) use self::section::Sections;
#[cfg(feature = "cli")]
pub(crate) use self::section::{Override, Overrides, Section};
use crate::{NodeBuilder, StartError, escape};

/// The commented config.
const REFERENCE: &str = include_str!("node.toml");

/// The config that `init` writes, beside the certificates that it names.
pub(crate) fn with_tls() -> String {
    REFERENCE.replace("\n#   tls_", "\ntls_")
}

/// A config that can't be used. It prints as one line, with the file, the line and the key.
#[derive(Debug, thiserror::Error)]
#[error("{}", escape::one_line(&format!("{origin}: {problem}")))]
pub struct ConfigError {
    origin: String,
    problem: String,
}

impl ConfigError {
    fn new(origin: impl ToString, problem: impl ToString) -> Self {
        Self { origin: origin.to_string(), problem: problem.to_string() }
    }
}

impl NodeBuilder {
    /// Takes every setting that a TOML config file has. Later calls override them, and `TRAPLINE_*`
    /// variables don't. The file's `log` keys have no effect, since the logger is the program's.
    ///
    /// ```no_run
    /// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
    /// let node = trapline::NodeBuilder::new().config_file("node.toml")?.start().await?;
    /// # Ok(()) }
    /// ```
    pub fn config_file(self, path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        Layers(vec![Layer::file(path.as_ref(), Sections::NONE)?]).apply(self)
    }
}

/// Layers of settings, of which a later one overrides an earlier one.
pub(crate) struct Layers(pub(crate) Vec<Layer>);

impl Layers {
    /// Gives `node` each setting that a layer has, and checks the ranges of those.
    pub(crate) fn apply(&self, node: NodeBuilder) -> Result<NodeBuilder, ConfigError> {
        let node = self.deserialize::<NodeKeys>()?.apply(node, self);
        if let Err(StartError::Setting { setting, expected }) = node.checked_settings()
            && let Some(layer) = self.layer_of(setting)
        {
            let problem = values::must_be(expected, &layer.values[setting].to_string());
            return Err(ConfigError::new(&layer.origins[setting], problem));
        }
        Ok(node)
    }

    /// Reads the merged layers as a `T`.
    pub(crate) fn deserialize<T: DeserializeOwned>(&self) -> Result<T, ConfigError> {
        let merged = config::Config::builder().add_source(self.0.clone()).build();
        merged.and_then(config::Config::try_deserialize).map_err(|error| {
            if let config::ConfigError::At { error: problem, key: Some(key), .. } = &error
                && let Some(layer) = self.layer_of(key)
            {
                return ConfigError::new(&layer.origins[key], problem);
            }
            ConfigError::new("the config", error)
        })
    }

    /// The folder that a path in the value of `key` is relative to.
    pub(crate) fn folder_of(&self, key: &str) -> &Path {
        self.layer_of(key).map_or(Path::new(""), |layer| &layer.folder)
    }

    fn layer_of(&self, key: &str) -> Option<&Layer> {
        self.0.iter().rfind(|layer| layer.origins.contains_key(key))
    }
}
