//! What a node that runs as `erl` is given by its command line.

use std::ffi::OsString;
use std::fmt;
use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::time::Duration;

use futures_util::future::BoxFuture;
use trapline_builtins::distribution::TlsOptions;
use trapline_runtime::{Node, NodeName};

/// How a node runs as `erl`.
pub struct Emulator {
    /// The command line that `init` gets.
    pub arguments: Vec<OsString>,
    /// What Ctrl-C does.
    pub on_break: Break,
    /// Whether every character of Unicode counts as printable, and not just those of Latin-1.
    pub prints_unicode: bool,
    /// What puts the node on the network, when `net_kernel` starts.
    pub join: Join,
}

/// Gives a node its name and starts its carriers, or says why not.
pub type Join =
    Box<dyn Fn(Node, Connections) -> BoxFuture<'static, Result<Membership, String>> + Send + Sync>;

/// Takes the node off the network again, when it is awaited.
pub type Membership = BoxFuture<'static, ()>;

/// What Ctrl-C does, as `+B` chooses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Break {
    /// It asks whether to abort.
    Menu,
    /// It ends the program.
    Disabled,
    /// Nothing.
    Ignored,
    /// It interrupts the shell.
    Shell,
}

/// How `net_kernel` is asked to connect.
#[expect(missing_debug_implementations, reason = "it holds the cookie")]
pub struct Connections {
    /// The node's name.
    pub name: NodeName,
    /// The cookie, unless it is to be read from the user's file.
    pub cookie: Option<String>,
    /// Whether the node is a full member of the cluster.
    pub is_visible: bool,
    /// Where to listen, unless the node only dials.
    pub listen: Option<(IpAddr, RangeInclusive<u16>)>,
    /// The port that every node listens on, so that epmd is not needed.
    pub fixed_port: Option<u16>,
    /// Whether to start epmd if none runs.
    pub starts_epmd: bool,
    /// Set by `-proto_dist inet_tls`.
    pub tls: Option<TlsOptions>,
    /// How long a peer may be silent.
    pub ticktime: Duration,
}

impl fmt::Debug for Emulator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The arguments may hold the cookie.
        f.debug_struct("Emulator").finish_non_exhaustive()
    }
}
