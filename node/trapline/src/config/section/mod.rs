//! A program's own table in the config, with its variables and flags.
//!
//! The three are merged into one tree of [`Setting`]s, each of which knows where it was set. The
//! program's type then [reads](reader) the tree, which is when its keys become known.

mod reader;
mod setting;
#[cfg(test)]
mod tests;

use std::env;
use std::ffi::OsString;

use serde::de::DeserializeOwned;
use trapline_runtime::internal::trapline::Provided;

use self::reader::{Findings, Reader};
pub(super) use self::setting::Setting;
use super::keys::KEYS;
use super::layer::variable;
use super::{ConfigError, Layers, UnknownVariable};

/// A flag that was given, and the key that it overrides if there is one.
pub(crate) struct Override {
    pub(crate) key: String,
    pub(crate) flag: String,
    pub(crate) values: Vec<OsString>,
}

pub(crate) type Overrides = Vec<Override>;

/// A table's name, and the type that it is read as.
pub(crate) struct Section {
    name: &'static str,
    read: fn(Reader<'_>, &Provided) -> Result<(), ConfigError>,
}

impl Section {
    pub(crate) fn new<T: DeserializeOwned + Clone + Send + Sync + 'static>(
        name: &'static str,
    ) -> Self {
        Self { name, read: |reader, to| reader.read::<T>().map(|value| to.insert(value)) }
    }

    /// What its variables start with. Kubernetes would set `SHOP_PORT` for a service called `shop`, so
    /// the section's name alone won't do.
    pub(super) fn prefix(&self) -> String {
        variable(self.name) + "_"
    }

    /// Reads the section into `to`, and gives the variables that were meant for it and are no key's.
    pub(crate) fn provide(
        &self,
        layers: &Layers,
        flags: &Overrides,
        to: &Provided,
    ) -> Result<Vec<UnknownVariable>, ConfigError> {
        self.provide_from(layers, env::vars_os().collect(), flags, to)
    }

    fn provide_from(
        &self,
        layers: &Layers,
        mut variables: Vec<(OsString, OsString)>,
        flags: &Overrides,
        to: &Provided,
    ) -> Result<Vec<UnknownVariable>, ConfigError> {
        let in_file = layers.0.iter().find_map(|layer| layer.sections.get(self.name)).cloned();
        let mut table = in_file.unwrap_or_else(|| Setting::table(self.name.to_owned()));
        variables.sort();
        for (name, value) in variables.into_iter().filter(|(_, value)| !value.is_empty()) {
            if let Some(name) = name.to_str()
                && let Some(keys) = name.strip_prefix(&self.prefix())
            {
                table.set(&keys.to_lowercase(), Setting::texts(name, &[value])?);
            }
        }
        let findings = Findings::default();
        (self.read)(Reader::of_section(self.name, table, flags, &findings), to)?;
        Ok(findings.unknown.into_inner())
    }

    /// What `init` adds to the config. Only the keys are known: serde tells no defaults.
    pub(crate) fn outline(&self) -> String {
        let (name, prefix, findings) = (self.name, self.prefix(), Findings::default());
        let empty = Reader::of_section(name, Setting::table(name.to_owned()), &[], &findings);
        let _ = (self.read)(empty, &Provided::default());
        let keys: String = findings.keys.get().iter().map(|key| format!("#{key} =\n")).collect();
        format!(
            "\n# --- The program's own keys ---\n\n\
             # The variable {prefix}<KEY> overrides each. Keep the node's keys above this table.\n\
             [{name}]\n{keys}"
        )
    }
}

/// Which tables a file may have, besides the node's.
#[derive(Clone, Copy)]
pub(crate) enum Sections<'a> {
    Only(&'a [Section]),
    /// For a command that reads another program's config.
    Any,
}

impl<'a> Sections<'a> {
    pub(crate) const NONE: Self = Self::Only(&[]);

    /// Checks that no name of a section is taken.
    pub(crate) fn only(sections: &'a [Section]) -> Result<Self, ConfigError> {
        let mut taken = [KEYS, &["addresses", "config", "cookie"]].concat();
        for Section { name, .. } in sections {
            let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
            if taken.contains(name) || name.is_empty() || !name.chars().all(is_allowed) {
                let problem = "its name must be letters, digits, _ or -, and no other key's";
                return Err(ConfigError::new(format!("this program's section {name:?}"), problem));
            }
            taken.push(name);
        }
        Ok(Self::Only(sections))
    }

    pub(super) fn names(self) -> impl Iterator<Item = &'static str> {
        let sections = if let Self::Only(sections) = self { sections } else { &[] };
        sections.iter().map(|section| section.name)
    }

    pub(super) fn admit(self, name: &str) -> bool {
        matches!(self, Self::Any) || self.names().any(|section| section == name)
    }
}
