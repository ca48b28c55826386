//! Keeps this node in its host's epmd, and sees to it that there is one.

use std::env;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::process::Command;
use tokio::time::{Instant, sleep};
use tracing::{debug, info, warn};

use super::{Epmd, EpmdError, HANDSHAKE, Problem, REGISTER, REGISTERED, REGISTERED_OLD};
use super::{ask, in_time, not_epmd, server};
use crate::endpoint::Endpoint;
use crate::erlang::packet::sized;
use crate::transport::Socket;

const HIDDEN_NODE: u8 = 72;
const VISIBLE_NODE: u8 = 77;
const TCP: u8 = 0;

/// How long a new epmd has to listen, and an old one to notice that this name's last run has ended.
const GRACE: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_millis(20);
/// The pause between attempts once epmd has gone away.
const RENEWAL: Duration = Duration::from_millis(500);

struct Registration {
    epmd: Epmd,
    endpoint: Arc<Endpoint>,
    /// Where this node listens for Erlang nodes.
    address: SocketAddr,
    kind: u8,
}

impl Epmd {
    /// Registers the node, and does so again whenever epmd restarts.
    pub(in crate::erlang) async fn register(
        self,
        endpoint: &Arc<Endpoint>,
        address: SocketAddr,
        is_visible: bool,
    ) -> Result<(), EpmdError> {
        let kind = if is_visible { VISIBLE_NODE } else { HIDDEN_NODE };
        let registration = Registration { epmd: self, endpoint: endpoint.clone(), address, kind };
        let socket = match registration.first().await {
            Err(Problem::Unreachable(..)) if registration.epmd.node_port.is_some() => return Ok(()),
            socket => socket?,
        };
        endpoint.spawn(|_, _| registration.keep(socket));
        Ok(())
    }
}

impl Registration {
    async fn first(&self) -> Result<Box<dyn Socket>, Problem> {
        let mut outcome = self.attempt().await;
        if outcome.as_ref().is_err_and(is_absent) {
            if !self.epmd.is_started {
                return outcome;
            }
            let started = match program() {
                Some(program) => self.start(program).await,
                None => self.serve(),
            };
            started.map_err(|error| Problem::Unreachable(self.epmd_address(), error))?;
        }
        let deadline = Instant::now() + GRACE;
        let may_pass =
            |problem: &Problem| is_absent(problem) || matches!(problem, Problem::Taken(_));
        while outcome.as_ref().is_err_and(may_pass) && Instant::now() < deadline {
            sleep(RETRY).await;
            outcome = self.attempt().await;
        }
        outcome
    }

    async fn keep(self, mut socket: Box<dyn Socket>) {
        loop {
            let _ = tokio::io::copy(&mut socket, &mut tokio::io::sink()).await;
            warn!("epmd has gone, so Erlang nodes can't find this one until it is back");
            socket = self.renew().await;
            info!("registered with epmd again");
        }
    }

    /// Never restarts the epmd program, which someone may have stopped on purpose. On a host
    /// without that program, another node was serving as epmd, and this one takes over.
    async fn renew(&self) -> Box<dyn Socket> {
        loop {
            sleep(RENEWAL).await;
            match self.attempt().await {
                Ok(socket) => return socket,
                Err(problem)
                    if is_absent(&problem) && self.epmd.is_started && program().is_none() =>
                {
                    _ = self.serve();
                }
                Err(problem) => debug!(%problem, "cannot register with epmd yet"),
            }
        }
    }

    /// The creation that epmd hands out is not needed: the handshake tells peers this node's own.
    async fn attempt(&self) -> Result<Box<dyn Socket>, Problem> {
        let (name, epmd) = (self.endpoint.core().name().alive(), self.epmd_address());
        let (port, version) = (self.address.port().to_be_bytes(), HANDSHAKE.to_be_bytes());
        let fields: [&[u8]; _] = [
            &[REGISTER],
            &port,
            &[self.kind, TCP],
            &version,
            &version,
            &sized(name.as_bytes()),
            &sized(&[]),
        ];
        let request = fields.concat();
        let registered = in_time(async {
            let mut socket = ask(&*self.endpoint.connector, &epmd.to_string(), &request).await?;
            match socket.read_u16().await?.to_be_bytes() {
                [REGISTERED | REGISTERED_OLD, result] => Ok((result == 0).then_some(socket)),
                _ => Err(not_epmd()),
            }
        });
        let socket = registered.await.map_err(|error| Problem::Unreachable(epmd, error))?;
        socket.ok_or(Problem::Taken(name))
    }

    /// Starts the daemon as `erl` does. It outlives this node, since others may come to rely on it.
    async fn start(&self, program: PathBuf) -> io::Result<()> {
        let mut command = Command::new(&program);
        command.args(["-daemon", "-port", &self.epmd.port.to_string()]);
        if !self.epmd.addresses.is_empty() {
            let addresses: Vec<_> = self.epmd.addresses.iter().map(ToString::to_string).collect();
            command.args(["-address", &addresses.join(",")]);
        }
        // epmd has no use for this node's cookie.
        command.env_remove("TRAPLINE_COOKIE");
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let status = in_time(command.status()).await;
        status.map_err(|error| io::Error::other(format!("cannot run {program:?}: {error}")))?;
        info!(?program, "started epmd");
        Ok(())
    }

    fn serve(&self) -> io::Result<()> {
        match server::start(&self.endpoint, &self.epmd, self.address.ip()) {
            Ok(()) => info!(port = self.epmd.port, "serving as epmd, since there is none on PATH"),
            // Another node has just done the same.
            Err(error) if error.cause.kind() == ErrorKind::AddrInUse => {}
            Err(error) => return Err(io::Error::other(error)),
        }
        Ok(())
    }

    fn epmd_address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.epmd.port).into()
    }
}

fn is_absent(problem: &Problem) -> bool {
    matches!(problem, Problem::Unreachable(_, error) if error.kind() == ErrorKind::ConnectionRefused)
}

fn program() -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    env::split_paths(&path).map(|folder| folder.join("epmd")).find(|file| file.is_file())
}
