//! A network in memory: who listens at each address, and the links between each pair.

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use trapline_dist::transport::{Acceptor, Connector, Socket};

use super::link::{Condition, Link};
use super::socket::{self, End};

/// Where every socket seems to come from. Only logs show it.
const REMOTE_ADDRESS: (Ipv4Addr, u16) = (Ipv4Addr::UNSPECIFIED, 0);

/// An address is the `host:port` in a node's name, taken as text.
#[derive(Debug, Default)]
pub(super) struct Network {
    listeners: Mutex<BTreeMap<String, UnboundedSender<End>>>,
    /// By where they start and end. Ordered, so that they heal in the same order in every run.
    links: Mutex<BTreeMap<[String; 2], Arc<Link>>>,
    /// The addresses that each DNS name has.
    dns: Mutex<BTreeMap<String, Vec<String>>>,
}

pub(super) struct Listener(UnboundedReceiver<End>);

pub(super) struct Dialler {
    network: Arc<Network>,
    from: String,
}

impl Network {
    /// Takes `address` until the listener is dropped.
    pub(super) fn join(self: &Arc<Self>, address: &str) -> io::Result<(Listener, Dialler)> {
        let mut listeners = self.listeners.lock();
        if listeners.get(address).is_some_and(|listener| !listener.is_closed()) {
            return Err(io::ErrorKind::AddrInUse.into());
        }
        let (sender, receiver) = unbounded_channel();
        listeners.insert(address.to_owned(), sender);
        Ok((Listener(receiver), Dialler { network: self.clone(), from: address.to_owned() }))
    }

    pub(super) fn link(&self, from: &str, to: &str) -> Arc<Link> {
        self.links.lock().entry([from, to].map(str::to_owned)).or_default().clone()
    }

    pub(super) fn set_dns(&self, host: &str, addresses: Vec<String>) {
        self.dns.lock().insert(host.to_owned(), addresses);
    }

    pub(super) fn heal(&self) {
        self.links.lock().values().for_each(|link| link.set(Condition::Up));
    }
}

impl Connector for Dialler {
    fn connect<'a>(
        &'a self,
        address: &'a str,
    ) -> Pin<Box<dyn Future<Output = io::Result<Box<dyn Socket>>> + Send + 'a>> {
        Box::pin(async move {
            let (network, from) = (&self.network, &self.from);
            let (there, back) = (network.link(from, address), network.link(address, from));
            there.cross().await?;
            if there.state().condition == Condition::NoDials {
                return Err(io::ErrorKind::ConnectionRefused.into());
            }
            back.cross().await?;
            let (near, far) = socket::pair(there, back);
            match network.listeners.lock().get(address).map(|listener| listener.send(far)) {
                Some(Ok(())) => Ok(Box::new(near) as Box<dyn Socket>),
                _ => Err(io::ErrorKind::ConnectionRefused.into()),
            }
        })
    }

    fn resolve<'a>(
        &'a self,
        address: &'a str,
    ) -> Pin<Box<dyn Future<Output = io::Result<Vec<String>>> + Send + 'a>> {
        let host = address.rsplit_once(':').map_or(address, |(host, _)| host);
        let found = self.network.dns.lock().get(host).filter(|found| !found.is_empty()).cloned();
        Box::pin(std::future::ready(found.ok_or_else(|| io::ErrorKind::NotFound.into())))
    }
}

impl Acceptor for Listener {
    fn poll_accept(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<(Box<dyn Socket>, SocketAddr)>> {
        match ready!(self.0.poll_recv(cx)) {
            Some(socket) => Poll::Ready(Ok((Box::new(socket), REMOTE_ADDRESS.into()))),
            // The network is gone, so nobody will dial again.
            None => Poll::Pending,
        }
    }
}
