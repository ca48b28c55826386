//! The settings that bound what a node takes on.

use std::time::Duration;

use trapline_runtime::internal::trapline::Settings;

use super::{NodeBuilder, StartError, require};

/// The highest `max_nesting`. serde recurses, and this depth fits a thread's stack with room to spare.
const DEEPEST: usize = 2048;

/// The limits that aren't the runtime's. One that isn't set keeps the default of the crate that
/// enforces it.
#[derive(Debug, Clone, Default)]
pub(super) struct Limits {
    pub(super) atoms: Option<usize>,
    peers: Option<usize>,
    admin_clients: Option<usize>,
    pending_handshakes: Option<usize>,
    handshake_timeout: Option<Duration>,
}

impl NodeBuilder {
    /// Sets the size of the largest encoded message. The default is the most, 2 GiB.
    pub fn max_message_size(mut self, bytes: usize) -> Self {
        self.settings.limits.max_size = bytes;
        self
    }

    /// Sets how much memory the terms in one message may take once it is decoded, apart from large
    /// binaries. A list counts 24 bytes for each element. There is no limit by default.
    ///
    /// A call past the limit fails. A plain message past it ends the connection that it came over.
    pub fn max_decoded_size(mut self, bytes: usize) -> Self {
        self.settings.limits.max_decoded_size = bytes;
        self
    }

    /// Sets how deeply a Rust value in a message may nest. The default is 1,024 levels.
    pub fn max_nesting(mut self, levels: usize) -> Self {
        self.settings.limits.max_depth = levels;
        self
    }

    /// Sets how many atoms there may be, half of them from input. All the nodes in an OS process
    /// share one table, so the last to start with this setting decides. The default is 1,048,576.
    pub fn max_atoms(mut self, count: usize) -> Self {
        self.limits.atoms = Some(count);
        self
    }

    /// Sets how many processes there may be at once. The default is 4,194,304. [`Node::spawn`] says
    /// what becomes of one more.
    ///
    /// [`Node::spawn`]: crate::Node::spawn
    pub fn max_processes(mut self, count: usize) -> Self {
        self.settings.max_processes = count;
        self
    }

    /// Sets how many other nodes may be connected. The default is 4,096.
    pub fn max_peers(mut self, count: usize) -> Self {
        self.limits.peers = Some(count);
        self
    }

    /// Sets how many commands, such as `status`, may be connected. The default is 256.
    pub fn max_admin_clients(mut self, count: usize) -> Self {
        self.limits.admin_clients = Some(count);
        self
    }

    /// Sets how many sockets may be waiting to prove that they know the cookie. One more closes
    /// the oldest. The default is 256.
    pub fn max_pending_handshakes(mut self, count: usize) -> Self {
        self.limits.pending_handshakes = Some(count);
        self
    }

    /// Sets how long whoever connects has to prove itself, TLS included. The default is 5 s.
    pub fn handshake_timeout(mut self, duration: Duration) -> Self {
        self.limits.handshake_timeout = Some(duration);
        self
    }

    pub(super) fn check_limits(&self) -> Result<(), StartError> {
        let (message, limits) = (self.settings.limits, &self.limits);
        let sizes = (64 << 10)..=Settings::LARGEST_MESSAGE;
        require(sizes.contains(&message.max_size), "max_message_size", "from 64 KiB to 2 GiB")?;
        require(message.max_decoded_size >= 64 << 10, "max_decoded_size", "at least 64 KiB")?;
        require((16..=DEEPEST).contains(&message.max_depth), "max_nesting", "from 16 to 2048")?;
        require(
            limits.atoms.is_none_or(|count| (8192..=1 << 31).contains(&count)),
            "max_atoms",
            "from 8192 to 2147483648",
        )?;
        require(self.settings.max_processes >= 16, "max_processes", "at least 16")?;
        require(limits.admin_clients != Some(0), "max_admin_clients", "at least 1")?;
        require(limits.pending_handshakes != Some(0), "max_pending_handshakes", "at least 1")?;
        let times = Duration::from_millis(100)..=Duration::from_secs(60 * 60);
        require(
            limits.handshake_timeout.is_none_or(|timeout| times.contains(&timeout)),
            "handshake_timeout",
            "from 100 ms to an hour",
        )
    }
}

impl Limits {
    pub(super) fn apply(&self, config: &mut trapline_dist::Config) {
        config.max_peers = self.peers.unwrap_or(config.max_peers);
        config.max_admin_clients = self.admin_clients.unwrap_or(config.max_admin_clients);
        config.max_pending_handshakes =
            self.pending_handshakes.unwrap_or(config.max_pending_handshakes);
        config.handshake_timeout = self.handshake_timeout.unwrap_or(config.handshake_timeout);
    }
}
