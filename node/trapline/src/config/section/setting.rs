//! A section's values, as they were written.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use toml::de::DeValue;

use crate::config::ConfigError;
use crate::config::file::File;

/// What stands between a table's key and its own keys in a variable's name.
pub(super) const NESTING: &str = "__";

#[derive(Debug, Clone)]
pub(crate) struct Setting {
    /// Where it was set, as an error names it.
    pub(super) origin: String,
    /// What a path in it is relative to.
    pub(super) folder: PathBuf,
    pub(super) value: Value,
}

#[derive(Debug, Clone)]
pub(super) enum Value {
    /// A string in the file, or whatever a variable or a flag holds.
    Text(String),
    Integer(i128),
    Float(f64),
    Bool(bool),
    List(Vec<Setting>),
    Table(Vec<Entry>),
}

#[derive(Debug, Clone)]
pub(super) struct Entry {
    pub(super) key: String,
    /// Where the file has the key. If it doesn't, the key's spelling is only a variable's.
    pub(super) in_file: Option<String>,
    pub(super) setting: Setting,
}

impl Setting {
    fn new(origin: String, value: Value) -> Self {
        Self { origin, folder: PathBuf::new(), value }
    }

    pub(super) fn table(origin: String) -> Self {
        Self::new(origin, Value::Table(Vec::new()))
    }

    /// Some text that stands where this setting does.
    pub(super) fn with_text(&self, text: &str) -> Self {
        let (origin, folder) = (self.origin.clone(), self.folder.clone());
        Self { origin, folder, value: Value::Text(text.to_owned()) }
    }

    /// The value of a variable, or the values of a flag.
    pub(super) fn texts(origin: &str, texts: &[OsString]) -> Result<Self, ConfigError> {
        let one = |text: &OsString| match text.to_str() {
            Some(text) => Ok(Self::new(origin.to_owned(), Value::Text(text.to_owned()))),
            None => Err(ConfigError::new(origin, "it is not UTF-8")),
        };
        match texts {
            [text] => one(text),
            _ => {
                let items = texts.iter().map(one).collect::<Result<_, _>>()?;
                Ok(Self::new(origin.to_owned(), Value::List(items)))
            }
        }
    }

    /// The `value` that `file` has for the dotted key `path`, at `offset`.
    pub(in crate::config) fn in_file(
        file: &File<'_>,
        path: &str,
        offset: usize,
        value: &DeValue<'_>,
    ) -> Result<Self, ConfigError> {
        let origin = format!("{}:{}: {path}", file.path.display(), file.line(offset));
        let too_large = || ConfigError::new(&origin, "the number is too large");
        let value = match value {
            DeValue::String(text) => Value::Text(text.to_string()),
            DeValue::Datetime(time) => Value::Text(time.to_string()),
            DeValue::Boolean(switch) => Value::Bool(*switch),
            DeValue::Integer(number) => Value::Integer(
                i128::from_str_radix(number.as_str(), number.radix()).map_err(|_| too_large())?,
            ),
            DeValue::Float(number) => {
                Value::Float(number.as_str().parse().map_err(|_| too_large())?)
            }
            DeValue::Array(items) => {
                let items = items.iter().enumerate().map(|(index, item)| {
                    let path = format!("{path}[{index}]");
                    Self::in_file(file, &path, item.span().start, item.get_ref())
                });
                Value::List(items.collect::<Result<_, _>>()?)
            }
            DeValue::Table(table) => {
                // From the top down, so that the first mistake is the one reported.
                let mut entries = Vec::from_iter(table);
                entries.sort_by_key(|(key, _)| key.span().start);
                let entries = entries.into_iter().map(|(key, value)| {
                    let (offset, key) = (key.span().start, key.get_ref().to_string());
                    let setting =
                        Self::in_file(file, &format!("{path}.{key}"), offset, value.get_ref())?;
                    Ok(Entry { key, in_file: Some(setting.origin.clone()), setting })
                });
                Value::Table(entries.collect::<Result<_, ConfigError>>()?)
            }
        };
        let folder = file.path.parent().map(Path::to_owned).unwrap_or_default();
        Ok(Self { origin, folder, value })
    }

    /// Puts `new` at `keys`, which are spelt as in a variable.
    pub(super) fn set(&mut self, keys: &str, new: Self) {
        let Value::Table(entries) = &mut self.value else {
            *self = Self::table(new.origin.clone());
            return self.set(keys, new);
        };
        let (key, rest) = keys.split_once(NESTING).map_or((keys, None), |(a, b)| (a, Some(b)));
        let at =
            entries.iter().position(|entry| is_same_key(&entry.key, key)).unwrap_or_else(|| {
                let setting = Self::table(new.origin.clone());
                entries.push(Entry { key: key.to_owned(), in_file: None, setting });
                entries.len() - 1
            });
        match rest {
            Some(rest) => entries[at].setting.set(rest, new),
            None => entries[at].setting = new,
        }
    }
}

/// A variable's name can't show whether a key is `max_items`, `max-items` or `maxItems`.
pub(super) fn is_same_key(one: &str, other: &str) -> bool {
    let letters = |key: &str| key.to_lowercase().replace(['_', '-'], "");
    letters(one) == letters(other)
}
