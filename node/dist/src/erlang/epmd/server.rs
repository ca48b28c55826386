//! A port mapper for a host that has no OTP. It ends with its node, and another then takes over.
//!
//! Like epmd, it tells anyone where the host's nodes are, and takes registrations only from the
//! host itself. Each request counts as a pending handshake, under the same limits as any other.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Epmd, FOUND, HANDSHAKE, LOOK_UP, NAMES, REGISTER, REGISTERED, REGISTERED_OLD};
use crate::cookie::random;
use crate::endpoint::{Endpoint, PendingHandshake};
use crate::erlang::packet;
use crate::transport::{ListenError, Listener};

const LONGEST_REQUEST: usize = 1024;
const MOST_NODES: usize = 1024;

struct Directory {
    port: u16,
    /// The fields that each name was registered with, which are also the answer to a look-up.
    nodes: Mutex<BTreeMap<String, Vec<u8>>>,
}

/// Listens on loopback, and on `epmd`'s addresses or else on the node's own `interface`.
pub(super) fn start(
    endpoint: &Arc<Endpoint>,
    epmd: &Epmd,
    interface: IpAddr,
) -> Result<(), ListenError> {
    let mut addresses = vec![Ipv4Addr::LOCALHOST.into()];
    addresses.extend(&epmd.addresses);
    addresses.extend(epmd.addresses.is_empty().then_some(interface));
    addresses.sort_unstable();
    addresses.dedup();
    if let Some(&all) = addresses.iter().find(|address| address.is_unspecified()) {
        addresses = vec![all];
    }
    let bind = |ip| Listener::bind(SocketAddr::new(ip, epmd.port))?.into_acceptor();
    let acceptors: Vec<_> = addresses.into_iter().map(bind).collect::<Result<_, _>>()?;
    let directory = Arc::new(Directory { port: epmd.port, nodes: Mutex::default() });
    for acceptor in acceptors {
        let directory = directory.clone();
        endpoint.listen(Box::new(acceptor), |_, _, pending| directory.serve(pending));
    }
    Ok(())
}

impl Directory {
    async fn serve(
        self: Arc<Self>,
        PendingHandshake { mut socket, from, mut expired }: PendingHandshake,
    ) {
        let request = tokio::select! {
            request = packet::read(&mut socket, LONGEST_REQUEST, false) => request.ok().flatten(),
            _ = &mut expired => return,
        };
        let (answer, registered) = match request.unwrap_or_default().split_first() {
            Some((&REGISTER, fields)) if from.ip().to_canonical().is_loopback() => {
                self.register(fields).unwrap_or_default()
            }
            Some((&LOOK_UP, name)) => (self.look_up(name), None),
            Some((&NAMES, [])) => (self.names(), None),
            _ => Default::default(),
        };
        let in_time = tokio::select! {
            _ = socket.write_all(&answer) => true,
            _ = &mut expired => false,
        };
        if let Some(name) = registered {
            drop(expired);
            let _ = socket.read_u8().await;
            self.nodes.lock().remove(&name);
        } else if in_time {
            socket.linger(expired).await;
        }
    }

    /// The answer, and the name if it has been entered. `None` if the request is malformed.
    fn register(&self, fields: &[u8]) -> Option<(Vec<u8>, Option<String>)> {
        // The port, the kind of node, the transport, and the highest and lowest version.
        let (&[_, _, _, _, high, low, _, _], rest) = fields.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let name = str::from_utf8(rest.get(..u16::from_be_bytes(*length).into())?).ok()?;
        let mut nodes = self.nodes.lock();
        let is_fit =
            nodes.len() < MOST_NODES && !name.is_empty() && !name.contains(char::is_control);
        let entered = match nodes.entry(name.to_owned()) {
            Entry::Vacant(entry) if is_fit => {
                Some(entry.insert_entry(fields.to_vec()).key().clone())
            }
            _ => None,
        };
        let (result, [a, b, c, d, ..]) = (entered.is_none().into(), random());
        let answer = match u16::from_be_bytes([high, low]) {
            // Erlang keeps the creations below 4 for nodes of the older kind.
            HANDSHAKE.. => vec![REGISTERED, result, a, b, c, d | 4],
            _ => vec![REGISTERED_OLD, result, 0, 1 + d % 3],
        };
        Some((answer, entered))
    }

    fn look_up(&self, name: &[u8]) -> Vec<u8> {
        match self.nodes.lock().get(&*String::from_utf8_lossy(name)) {
            Some(fields) => [&[FOUND, 0], &fields[..]].concat(),
            None => vec![FOUND, 1],
        }
    }

    fn names(&self) -> Vec<u8> {
        let mut answer = u32::from(self.port).to_be_bytes().to_vec();
        for (name, fields) in &*self.nodes.lock() {
            let port = u16::from_be_bytes([fields[0], fields[1]]);
            answer.extend(format!("name {name} at port {port}\n").bytes());
        }
        answer
    }
}
