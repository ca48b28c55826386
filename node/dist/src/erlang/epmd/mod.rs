//! epmd, the port mapper: each host's directory of the ports that its Erlang nodes listen on.
//!
//! A request is a 16-bit length, a tag and its fields, on a socket of its own. A registration lasts
//! as long as its socket does.

mod registration;
mod server;

use std::env;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;
use trapline_runtime::NodeName;

use super::packet::sized;
use crate::config::address_at;
use crate::text::one_line;
use crate::transport::{Connector, Socket, Tcp};

const NAMES: u8 = 110;
const REGISTERED: u8 = 118;
const FOUND: u8 = 119;
const REGISTER: u8 = 120;
/// Has a creation of 16 bits rather than 32.
const REGISTERED_OLD: u8 = 121;
const LOOK_UP: u8 = 122;

/// The version of the handshake, since OTP 23.
const HANDSHAKE: u16 = 6;
/// How long epmd has to answer. A host whose firewall hides it must leave time to try gRPC.
const ANSWER_TIMEOUT: Duration = Duration::from_millis(1500);

/// Where the port mapper is.
#[derive(Debug, Clone)]
pub struct Epmd {
    /// Its port, on every host of the cluster.
    pub port: u16,
    /// Where one that this node starts listens, besides loopback. It may be left empty.
    pub addresses: Vec<IpAddr>,
    /// Whether this node starts one if none runs.
    pub is_started: bool,
    /// The port that every node listens on, if they do without epmd.
    pub node_port: Option<u16>,
}

/// Why a node could not be registered with epmd. It prints as one line.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct EpmdError(#[from] Problem);

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("{0} must be {1}, not {2:?}")]
    Variable(&'static str, &'static str, String),
    #[error("another Erlang node on this host is registered with epmd as {0}; choose another name")]
    Taken(&'static str),
    #[error("cannot register with epmd at {0}: {1}; ERL_EPMD_PORT chooses its port")]
    Unreachable(SocketAddr, io::Error),
}

impl Epmd {
    /// As `ERL_EPMD_PORT` and `ERL_EPMD_ADDRESS` have it. The default port is 4369.
    pub fn from_environment() -> Result<Self, EpmdError> {
        let port = variable("ERL_EPMD_PORT", "a port from 1 to 65535", |text| {
            text.parse().ok().filter(|&port| port != 0)
        })?;
        let addresses = variable("ERL_EPMD_ADDRESS", "IP addresses with commas between", |text| {
            let addresses = text.split([',', ' ']).filter(|address| !address.is_empty());
            addresses.map(|address| address.parse().ok()).collect()
        })?;
        Ok(Self {
            port: port.unwrap_or(4369),
            addresses: addresses.unwrap_or_default(),
            is_started: true,
            node_port: None,
        })
    }
}

fn variable<T>(
    name: &'static str,
    expected: &'static str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>, Problem> {
    let Some(value) = env::var_os(name).filter(|value| !value.is_empty()) else { return Ok(None) };
    let text = value.to_string_lossy();
    parse(text.trim()).map(Some).ok_or_else(|| Problem::Variable(name, expected, one_line(&text)))
}

impl Epmd {
    /// The `host:port` that epmd gives for a node, which is where one that runs as `erl` takes admin clients.
    pub async fn address_of(&self, node: NodeName) -> Option<String> {
        (node.port() == NodeName::DEFAULT_PORT).then_some(())?;
        Some(address_at(node, self.look_up(&Tcp, node).await.ok()?))
    }

    /// Asks the epmd on a node's host for that node's port. The error says what was tried.
    pub(crate) async fn look_up(
        &self,
        connector: &dyn Connector,
        node: NodeName,
    ) -> Result<u16, String> {
        if let Some(port) = self.node_port {
            return Ok(port);
        }
        let address = address_at(node, self.port);
        let found = in_time(async {
            let request = [&[LOOK_UP], node.alive().as_bytes()].concat();
            let mut socket = ask(connector, &address, &request).await?;
            match socket.read_u16().await?.to_be_bytes() {
                [FOUND, 0] => socket.read_u16().await.map(Some),
                [FOUND, _] => Ok(None),
                _ => Err(not_epmd()),
            }
        });
        match found.await {
            Ok(Some(port)) => Ok(port),
            Ok(None) => Err(format!("epmd at {address} knows no {}", node.alive())),
            Err(error) => Err(format!("epmd at {address}: {error}")),
        }
    }
}

async fn ask(
    connector: &dyn Connector,
    address: &str,
    request: &[u8],
) -> io::Result<Box<dyn Socket>> {
    let mut socket = connector.connect(address).await?;
    socket.write_all(&sized(request)).await?;
    Ok(socket)
}

async fn in_time<T>(exchange: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(ANSWER_TIMEOUT, exchange).await.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()))
}

fn not_epmd() -> io::Error {
    io::Error::other("what listens there is not epmd")
}
