//! The config file as a layer. The `config` crate's own reader for TOML keeps no line numbers.

use std::path::Path;

use config::Value;
use serde::Deserialize;
use serde::de::IntoDeserializer;
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::keys::{self, KEYS};
use super::section::Setting;
use super::{ConfigError, Layer, Sections};
use crate::{NodeName, files};

impl Layer {
    pub(crate) fn file(path: &Path, sections: Sections<'_>) -> Result<Self, ConfigError> {
        let text = files::read_text(path).map_err(|error| {
            ConfigError::new(format!("cannot read the config {}", path.display()), error)
        })?;
        File { path, text: &text }.parse(sections)
    }
}

pub(super) struct File<'a> {
    pub(super) path: &'a Path,
    pub(super) text: &'a str,
}

impl File<'_> {
    pub(super) fn parse(&self, sections: Sections<'_>) -> Result<Layer, ConfigError> {
        let table = DeTable::parse(self.text).map_err(|error| self.syntax_error(&error))?;
        let mut entries = Vec::from_iter(table.into_inner());
        // From the top down, so that the first mistake is the one reported.
        entries.sort_by_key(|(key, _)| key.span().start);

        let folder = self.path.parent().map(Path::to_owned).unwrap_or_default();
        let mut layer = Layer { folder, ..Layer::default() };
        for (key, value) in entries {
            let origin = self.origin(&key);
            match (key.get_ref().as_ref(), value.get_ref()) {
                ("addresses", DeValue::Table(table)) => self.check_addresses(table, &mut layer)?,
                ("addresses", _) => return Err(ConfigError::new(origin, "must be a table")),
                (known, _) if KEYS.contains(&known) => {}
                (name, table @ DeValue::Table(_)) if sections.admit(name) => {
                    let section = Setting::in_file(self, name, key.span().start, table)?;
                    layer.sections.insert(name.to_owned(), section);
                    continue;
                }
                (name, _) if sections.names().any(|section| section == name) => {
                    return Err(ConfigError::new(origin, "must be a table"));
                }
                (unknown, _) => {
                    let known = KEYS.iter().copied().chain(["addresses"]).chain(sections.names());
                    return Err(ConfigError::new(origin, keys::unknown(unknown, known)));
                }
            }
            // Every TOML value is a `Value`, except for a number that is out of range.
            let value = Value::deserialize(value.into_deserializer())
                .map_err(|_| ConfigError::new(&origin, "the number is too large"))?;
            layer.insert(key.get_ref(), value, origin);
        }
        Ok(layer)
    }

    /// Checks that the keys of `[addresses]` name nodes, and records their lines in `layer`.
    fn check_addresses(&self, table: &DeTable, layer: &mut Layer) -> Result<(), ConfigError> {
        for key in table.keys() {
            let (name, origin) = (key.get_ref().as_ref(), self.origin(key));
            if KEYS.contains(&name) {
                return Err(ConfigError::new(origin, "must come before [addresses]"));
            }
            name.parse::<NodeName>().map_err(|error| ConfigError::new(&origin, error))?;
            layer.origins.insert(format!("addresses.{name}"), origin);
        }
        Ok(())
    }

    fn origin(&self, key: &Spanned<DeString>) -> String {
        format!("{}:{}: {}", self.path.display(), self.line(key.span().start), key.get_ref())
    }

    /// toml's own report quotes the whole line, which could have a secret that doesn't belong there.
    /// This has only the key, and the character at fault unless that is a letter or a digit.
    fn syntax_error(&self, error: &toml::de::Error) -> ConfigError {
        let offset = error.span().unwrap_or_default().start;
        let number = self.line(offset);
        let mut origin = format!("{}:{number}", self.path.display());
        let line = self.text.lines().nth(number - 1).and_then(|line| line.split('\r').next());
        if let Some((key, _)) = line.and_then(|line| line.split_once('=')) {
            origin += &format!(": {:.100}", key.trim());
        }
        match self.text.get(offset..).and_then(|rest| rest.chars().next()) {
            Some(c) if !c.is_alphanumeric() => {
                ConfigError::new(origin, format!("{}, at {c:?}", error.message()))
            }
            _ => ConfigError::new(origin, error.message()),
        }
    }

    pub(super) fn line(&self, offset: usize) -> usize {
        1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
    }
}
