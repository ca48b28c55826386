//! The config's keys.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use trapline_store::Location;

use super::Layers;
use super::values::*;
use crate::{LowPriority, NodeBuilder, NodeName};

/// Declares the keys that are methods of [`NodeBuilder`] too. Each has its type, the function in
/// [`values`](super::values) that reads it, and for a path the one that joins it to its folder.
macro_rules! node_keys {
    ($($key:ident: $type:ty = $read:literal $(=> $join:path)?,)*) => {
        /// Every key that takes a plain value, and so has a variable. The last three are the logger's.
        pub(super) const KEYS: &[&str] = &[$(stringify!($key),)* "store", "log", "log_format", "log_file"];

        #[derive(Default, Deserialize)]
        #[serde(default)]
        pub(super) struct NodeKeys {
            $(#[serde(deserialize_with = $read)] $key: Option<$type>,)*
            #[serde(deserialize_with = "store")]
            store: Option<Location>,
            addresses: BTreeMap<String, Address>,
        }

        impl NodeKeys {
            pub(super) fn apply(self, mut node: NodeBuilder, layers: &Layers) -> NodeBuilder {
                $(if let Some(value) = self.$key {
                    $(let value = $join(layers.folder_of(stringify!($key)), value);)?
                    node = node.$key(value);
                })*
                if let Some(store) = self.store {
                    node.entities.store = Some(Ok(store.relative_to(layers.folder_of("store"))));
                }
                self.addresses.into_iter().fold(node, |node, (name, to)| node.address(name, to.0))
            }
        }
    };
}

node_keys! {
    name: String = "own_name",
    listen: String = "address",
    cookie_file: PathBuf = "path" => Path::join,
    tls_ca_file: PathBuf = "path" => Path::join,
    tls_cert_file: PathBuf = "path" => Path::join,
    tls_key_file: PathBuf = "path" => Path::join,
    metrics: String = "address",
    stop_timeout: Duration = "duration",
    schedulers: usize = "count",
    reductions: u32 = "count",
    low_priority: LowPriority = "low_priority",
    hog_warning: Duration = "duration",
    busy_wait: Duration = "duration",
    path: Vec<PathBuf> = "paths" => join_each,
    otp_root: PathBuf = "path" => Path::join,
    collect_always: bool = "switch",
    seeds: Vec<String> = "seeds",
    roles: Vec<String> = "words",
    lease: Duration = "duration",
    connect_trap: Duration = "duration",
    connect_timeout: Duration = "duration",
    silence_timeout: Duration = "duration",
    outbound_buffer: usize = "size",
    erlang: bool = "switch",
    erlang_visible: bool = "switch",
    erlang_port: u16 = "count",
    erlang_nodes: Vec<NodeName> = "node_names",
    erlang_cookie_file: PathBuf = "path" => Path::join,
    net_ticktime: Duration = "duration",
    max_reassembly: usize = "size",
    max_message_size: usize = "size",
    max_decoded_size: usize = "size",
    max_nesting: usize = "count",
    max_atoms: usize = "count",
    max_processes: usize = "count",
    max_peers: usize = "count",
    max_admin_clients: usize = "count",
    max_pending_handshakes: usize = "count",
    handshake_timeout: Duration = "duration",
}

fn join_each(folder: &Path, paths: Vec<PathBuf>) -> impl Iterator<Item = PathBuf> {
    paths.into_iter().map(|path| folder.join(path))
}

/// The one of the `known` keys that `name` is most like, if their similarity, from 0 to 1, is
/// `at_least` that much.
pub(super) fn closest(
    name: &str,
    known: impl IntoIterator<Item = &'static str>,
    at_least: f64,
) -> Option<&'static str> {
    let name = name.to_lowercase();
    let rate = |key: &str| strsim::normalized_damerau_levenshtein(&key.to_lowercase(), &name);
    let rated = known.into_iter().map(|key| (rate(key), key));
    let (similarity, key) = rated.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (similarity >= at_least).then_some(key)
}

/// What to say of a key in a file that is none of the `known`.
pub(super) fn unknown(name: &str, known: impl IntoIterator<Item = &'static str>) -> String {
    match closest(name, known, 0.5) {
        Some(key) => format!("unknown key; did you mean {key}?"),
        None => "unknown key".to_owned(),
    }
}
