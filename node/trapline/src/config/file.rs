//! Reading a config file, and saying on which line it is wrong.

use std::ops::Range;
use std::path::Path;

use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::keys::{self, Key};
use super::{Config, ConfigError};
use crate::files;

const LISTS: &[&str] = &["path", "seeds", "erlang_nodes"];
const SWITCHES: &[&str] = &["collect_always", "erlang"];

type Name<'a> = Spanned<DeString<'a>>;

impl Config {
    pub(crate) fn with_file(self, path: &Path) -> Result<Self, ConfigError> {
        let text = files::read_text(path).map_err(|error| ConfigError {
            place: format!("cannot read the config {}", path.display()),
            problem: error.to_string(),
        })?;
        File { path, text: &text }.apply(self)
    }
}

pub(super) struct File<'a> {
    pub(super) path: &'a Path,
    pub(super) text: &'a str,
}

impl File<'_> {
    pub(super) fn apply(&self, mut config: Config) -> Result<Config, ConfigError> {
        let table = DeTable::parse(self.text).map_err(|error| self.syntax_error(&error))?;
        let folder = self.path.parent().unwrap_or(Path::new(""));
        for (name, value) in in_order(table.get_ref()) {
            config = match (name.get_ref().as_ref(), value) {
                ("addresses", DeValue::Table(table)) => self.apply_addresses(config, table)?,
                ("addresses", _) => return Err(self.error(name, "must be a table")),
                (key, value) => Key::named(key)
                    .and_then(|key| set(key, config, value, folder))
                    .map_err(|problem| self.error(name, &problem))?,
            };
        }
        Ok(config)
    }

    fn apply_addresses(&self, mut config: Config, table: &DeTable) -> Result<Config, ConfigError> {
        for (name, value) in in_order(table) {
            if Key::named(name.get_ref()).is_ok() {
                return Err(self.error(name, "must come before [addresses]"));
            }
            let wrong = |problem: String| self.error(name, &problem);
            let node = keys::node_name(name.get_ref()).map_err(wrong)?;
            let address = as_text(value).map_err(wrong)?;
            config.node = config.node.address(node, keys::address(&address).map_err(wrong)?);
        }
        Ok(config)
    }

    fn error(&self, key: &Name, problem: &str) -> ConfigError {
        let problem = format!("{}: {problem}", key.get_ref());
        ConfigError { place: self.place(key.span()), problem }
    }

    /// Quotes the line up to its `=` only. The rest could be a secret that doesn't belong there.
    fn syntax_error(&self, error: &toml::de::Error) -> ConfigError {
        let span = error.span().unwrap_or_default();
        let line = self.text.lines().nth(self.line(span.start) - 1).unwrap_or_default();
        let line = line.split('\r').next().unwrap_or_default();
        // What a web page or a word processor puts for a space or a quote looks just like one.
        let is_lookalike = |c: &char| c.is_whitespace() && !c.is_ascii() || "“”‘’".contains(*c);
        let message = match line.chars().find(is_lookalike).map(u32::from) {
            Some(code) => format!("{}; retype the line's U+{code:04X} in ASCII", error.message()),
            None => error.message().to_owned(),
        };
        let problem = match line.split_once('=') {
            Some((key, _)) => format!("{:.100}: {message}", key.trim()),
            None => message,
        };
        ConfigError { place: self.place(span), problem }
    }

    fn place(&self, span: Range<usize>) -> String {
        format!("{}:{}", self.path.display(), self.line(span.start))
    }

    fn line(&self, offset: usize) -> usize {
        1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
    }
}

/// The entries from the top down, so that the first mistake is the one reported.
fn in_order<'a, 'i>(table: &'a DeTable<'i>) -> Vec<(&'a Name<'i>, &'a DeValue<'i>)> {
    let mut entries: Vec<_> = table.iter().map(|(name, value)| (name, value.get_ref())).collect();
    entries.sort_by_key(|(name, _)| name.span().start);
    entries
}

fn set(key: &Key, config: Config, value: &DeValue, folder: &Path) -> Result<Config, String> {
    match value {
        DeValue::Array(items) if LISTS.contains(&key.name) => {
            let items: Option<Vec<_>> = items.iter().map(|item| item.get_ref().as_str()).collect();
            key.set_list(config, &items.ok_or("must be a list of strings")?, folder)
        }
        DeValue::Boolean(is_on) if SWITCHES.contains(&key.name) => {
            key.set(config, &is_on.to_string(), folder)
        }
        _ => key.set(config, &as_text(value)?, folder),
    }
}

fn as_text(value: &DeValue) -> Result<String, String> {
    match value {
        DeValue::String(text) => Ok(text.to_string()),
        DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())
            .map(|number| number.to_string())
            .map_err(|error| error.to_string()),
        other => Err(format!("must be a string or an integer, not this {}", other.type_str())),
    }
}
