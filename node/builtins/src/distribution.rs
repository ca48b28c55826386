//! What Erlang code can read and change of how its node connects. The carriers go by it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use trapline_runtime::Node;
use trapline_runtime::internal::builtins::core;
use trapline_term::Atom;

/// A node's settings of `net_kernel` and `auth`.
#[derive(Default)]
#[expect(missing_debug_implementations, reason = "it holds the cookies")]
pub struct Distribution {
    /// Who may connect.
    pub access: Mutex<Access>,
    /// How long a peer may be silent before it is down.
    pub ticktime: watch::Sender<Duration>,
}

/// Who may connect.
#[derive(Default)]
#[expect(missing_debug_implementations, reason = "it holds the cookies")]
pub struct Access {
    /// The node's cookie, while it is distributed.
    pub cookie: Option<String>,
    /// The cookies for the nodes that have another.
    pub cookies: HashMap<Atom, String>,
    /// The only nodes that are allowed, unless it is empty.
    pub allowed: Vec<Atom>,
    /// The nodes that are being dialled for a hidden connection.
    pub hidden: Vec<Atom>,
}

impl Distribution {
    /// The node's own.
    pub fn of(node: &Node) -> Arc<Self> {
        core(node).extension()
    }
}

/// What `-proto_dist inet_tls` is given for each end of a socket.
#[derive(Debug, Clone)]
pub struct TlsOptions {
    /// For the sockets that this node opens.
    pub client: TlsEnd,
    /// For those that it accepts.
    pub server: TlsEnd,
}

/// The options of OTP's `ssl` that Trapline has, by their names there.
#[derive(Debug, Clone, Default)]
pub struct TlsEnd {
    /// This end's certificate, with any intermediates after it.
    pub certfile: Option<PathBuf>,
    /// Its key, unless that is in the same file.
    pub keyfile: Option<PathBuf>,
    /// The authorities to trust.
    pub cacertfile: Option<PathBuf>,
    /// Whether the other end's certificate is checked.
    pub verify_peer: bool,
    /// Whether a client that is asked for a certificate must have one.
    pub fail_if_no_peer_cert: bool,
    /// The most intermediates that the other end's certificate may need.
    pub depth: Option<usize>,
    /// Whether TLS 1.2 is allowed, and whether 1.3 is.
    pub versions: [bool; 2],
    /// The name that a server must have in place of its node's host, or `disable` for any.
    pub server_name_indication: Option<String>,
}
