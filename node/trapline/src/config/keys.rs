//! The config's keys, and how their values are written.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use bytesize::ByteSize;

use super::Config;
use crate::logging::{Format, Options};
use crate::{LowPriority, NodeBuilder, NodeName, StartError};

pub(super) const KEYS: &[Key] = &[
    node("name", |node, value| Ok(node.name(node_name(value.text)?))),
    node("listen", |node, value| Ok(node.listen(address(value.text)?))),
    node("cookie_file", |node, value| Ok(node.cookie_file(value.path()?))),
    node("tls_ca_file", |node, value| Ok(node.tls_ca_file(value.path()?))),
    node("tls_cert_file", |node, value| Ok(node.tls_cert_file(value.path()?))),
    node("tls_key_file", |node, value| Ok(node.tls_key_file(value.path()?))),
    node("metrics", |node, value| Ok(node.metrics(address(value.text)?))),
    node("stop_timeout", |node, value| Ok(node.stop_timeout(value.duration()?))),
    node("schedulers", |node, value| Ok(node.schedulers(value.count()?))),
    node("reductions", |node, value| Ok(node.reductions(value.count()?))),
    node("low_priority", |node, value| Ok(node.low_priority(value.one_of(POLICIES)?))),
    node("hog_warning", |node, value| Ok(node.hog_warning(value.duration()?))),
    node("busy_wait", |node, value| Ok(node.busy_wait(value.duration()?))),
    node("path", |node, value| Ok(node.path(value.paths()?))),
    node("otp_root", |node, value| Ok(node.otp_root(value.path()?))),
    node("collect_always", |node, value| Ok(node.collect_always(value.one_of(SWITCH)?))),
    node("seeds", |node, value| Ok(node.seeds(value.node_names()?))),
    node("connect_trap", |node, value| Ok(node.connect_trap(value.duration()?))),
    node("connect_timeout", |node, value| Ok(node.connect_timeout(value.duration()?))),
    node("silence_timeout", |node, value| Ok(node.silence_timeout(value.duration()?))),
    node("outbound_buffer", |node, value| Ok(node.outbound_buffer(value.size()?))),
    node("erlang", |node, value| Ok(node.erlang(value.one_of(SWITCH)?))),
    node("erlang_port", |node, value| Ok(node.erlang_port(value.count()?))),
    node("erlang_nodes", |node, value| Ok(node.erlang_nodes(value.node_names()?))),
    node("erlang_cookie_file", |node, value| Ok(node.erlang_cookie_file(value.path()?))),
    node("net_ticktime", |node, value| Ok(node.net_ticktime(value.duration()?))),
    node("max_reassembly", |node, value| Ok(node.max_reassembly(value.size()?))),
    node("max_message_size", |node, value| Ok(node.max_message_size(value.size()?))),
    node("max_decoded_size", |node, value| Ok(node.max_decoded_size(value.size()?))),
    node("max_nesting", |node, value| Ok(node.max_nesting(value.count()?))),
    node("max_atoms", |node, value| Ok(node.max_atoms(value.count()?))),
    node("max_processes", |node, value| Ok(node.max_processes(value.count()?))),
    node("max_peers", |node, value| Ok(node.max_peers(value.count()?))),
    node("max_admin_clients", |node, value| Ok(node.max_admin_clients(value.count()?))),
    node("max_pending_handshakes", |node, value| Ok(node.max_pending_handshakes(value.count()?))),
    node("handshake_timeout", |node, value| Ok(node.handshake_timeout(value.duration()?))),
    log("log", |log, value| Ok(Options { levels: Some(value.text.parse()?), ..log })),
    log("log_format", |log, value| Ok(Options { format: value.one_of(FORMATS)?, ..log })),
    log("log_file", |log, value| Ok(Options { file: Some(value.path()?), ..log })),
];

const POLICIES: [(&str, LowPriority); 2] =
    [("classic", LowPriority::Classic), ("weighted", LowPriority::Weighted)];
const SWITCH: [(&str, bool); 2] = [("true", true), ("false", false)];
const FORMATS: [(&str, Format); 2] = [("text", Format::Text), ("json", Format::Json)];

/// Keeps every deadline within what a clock can count.
const LONGEST: Duration = Duration::from_secs(365 * 24 * 60 * 60);

pub(super) struct Key {
    pub(super) name: &'static str,
    part: Part,
}

enum Part {
    Node(Setter<NodeBuilder>),
    Log(Setter<Options>),
}

type Setter<T> = fn(T, Value<'_>) -> Result<T, String>;

const fn node(name: &'static str, set: Setter<NodeBuilder>) -> Key {
    Key { name, part: Part::Node(set) }
}

const fn log(name: &'static str, set: Setter<Options>) -> Key {
    Key { name, part: Part::Log(set) }
}

impl Key {
    pub(super) fn named(name: &str) -> Result<&'static Self, String> {
        KEYS.iter().find(|key| key.name == name).ok_or_else(|| {
            let likeness = |key: &Self| strsim::jaro_winkler(key.name, &name.to_lowercase());
            let closest = KEYS.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
            match closest.filter(|key| likeness(key) > 0.8) {
                Some(key) => format!("unknown key; did you mean {}?", key.name),
                None => "unknown key".to_owned(),
            }
        })
    }

    pub(super) fn variable(&self) -> String {
        format!("TRAPLINE_{}", self.name.to_uppercase())
    }

    /// A path in `text` is relative to `folder`.
    pub(super) fn set(&self, config: Config, text: &str, folder: &Path) -> Result<Config, String> {
        self.set_value(config, Value { text, items: None, folder })
    }

    /// The same for a key that takes a list, with its items already apart.
    pub(super) fn set_list(
        &self,
        config: Config,
        items: &[&str],
        folder: &Path,
    ) -> Result<Config, String> {
        self.set_value(config, Value { text: "", items: Some(items), folder })
    }

    fn set_value(&self, config: Config, value: Value<'_>) -> Result<Config, String> {
        match self.part {
            Part::Log(set) => Ok(Config { log: set(config.log, value)?, ..config }),
            Part::Node(set) => match set(NodeBuilder::new(), value)?.checked_settings() {
                Ok(_) => Ok(Config { node: set(config.node, value)?, ..config }),
                Err(StartError::Setting { expected, .. }) => Err(value.is_not(expected)),
                Err(error) => Err(error.to_string()),
            },
        }
    }
}

#[derive(Clone, Copy)]
struct Value<'a> {
    text: &'a str,
    items: Option<&'a [&'a str]>,
    folder: &'a Path,
}

impl<'a> Value<'a> {
    fn count<T: FromStr>(self) -> Result<T, String> {
        // As in TOML, an underscore may stand between two digits.
        let groups = self.text.split('_');
        let digits: Option<String> = groups.map(|it| (!it.is_empty()).then_some(it)).collect();
        digits.and_then(|it| it.parse().ok()).ok_or_else(|| self.is_not("a whole number in range"))
    }

    fn duration(self) -> Result<Duration, String> {
        match humantime::parse_duration(self.text) {
            Ok(duration) if duration <= LONGEST => Ok(duration),
            Ok(_) => Err(self.is_not("at most a year")),
            Err(_) => Err(self.is_not(r#"a duration with a unit, such as "15s" or "100ms""#)),
        }
    }

    fn size(self) -> Result<usize, String> {
        let size = self
            .text
            .replace('_', "")
            .parse::<ByteSize>()
            .ok()
            .and_then(|size| size.0.try_into().ok());
        size.ok_or_else(|| self.is_not(r#"a size, such as "128 MiB""#))
    }

    fn path(self) -> Result<PathBuf, String> {
        match self.text {
            "" => Err(self.is_not("a path")),
            // Taken as it stands, this would make a folder called `~`, with a new cookie in it.
            path if path.starts_with("~/") => {
                let home = std::env::home_dir().ok_or("there is no home directory")?;
                Ok(home.join(&path[2..]))
            }
            path => Ok(self.folder.join(path)),
        }
    }

    /// A list's items, or the parts of the text between each `separator`.
    fn items(self, separator: char) -> impl Iterator<Item = &'a str> {
        self.items.map_or_else(|| self.text.split(separator).collect(), <[_]>::to_vec).into_iter()
    }

    /// In a text they have colons between them, as in `PATH`.
    fn paths(self) -> Result<Vec<PathBuf>, String> {
        let texts = self.items(':').filter(|text| !text.is_empty());
        texts.map(|text| Self { text, ..self }.path()).collect()
    }

    fn node_names(self) -> Result<Vec<NodeName>, String> {
        self.items(',').map(str::trim).filter(|name| !name.is_empty()).map(node_name).collect()
    }

    fn one_of<T>(self, choices: [(&str, T); 2]) -> Result<T, String> {
        let expected = format!("{:?} or {:?}", choices[0].0, choices[1].0);
        let chosen = choices.into_iter().find(|(name, _)| *name == self.text);
        chosen.map(|(_, choice)| choice).ok_or_else(|| self.is_not(&expected))
    }

    fn is_not(self, expected: &str) -> String {
        format!("must be {expected}, not {:?}", self.text)
    }
}

pub(super) fn node_name(text: &str) -> Result<NodeName, String> {
    text.parse::<NodeName>().map_err(|error| error.to_string())
}

/// Only the form is checked: a host's name is resolved when it is used.
pub(super) fn address(text: &str) -> Result<&str, String> {
    match text.rsplit_once(':') {
        Some((host, port)) if !host.is_empty() && port.parse::<u16>().is_ok() => Ok(text),
        _ => Err(format!("must be host:port, not {text:?}")),
    }
}
