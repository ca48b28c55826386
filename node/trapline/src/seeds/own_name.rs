//! Names for replicas that share one config: `{ip}` and `{host}` stand for what differs.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::net::lookup_host;
use tokio::time::timeout;
use trapline_dist::address_in;

use super::Seed;
use crate::{NameError, NodeName, StartError};

/// The name of a node that has a DNS seed and was given none.
pub(crate) const REPLICA_NAME: &str = "trapline@{ip}";

const IP: &str = "{ip}";
const HOST: &str = "{host}";
/// A seed that takes longer to look up doesn't hold up the start.
const LOOK_UP_TIMEOUT: Duration = Duration::from_secs(3);

/// Checks that `template` can make a name, and gives its one spelling if it is one already.
pub(crate) fn check_name(template: &str) -> Result<String, NameError> {
    let example = template.replace(IP, "127.0.0.1").replace(HOST, "host");
    let name: NodeName = example.parse()?;
    Ok(if example == template { name.to_string() } else { template.to_owned() })
}

pub(crate) async fn fill_in_name(
    template: &str,
    listen: Option<&str>,
    seeds: &BTreeSet<Seed>,
) -> Result<NodeName, StartError> {
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let mut name = template.replace(HOST, &host);
    if name.contains(IP) {
        let ip = own_ip(&host, listen, seeds).await.ok_or(StartError::Setting {
            setting: "name",
            expected: "given without {ip} here, since no seed can be looked up, and this host's \
                       name has no address off loopback",
        })?;
        name = name.replace(IP, &if ip.is_ipv6() { format!("[{ip}]") } else { ip.to_string() });
    }
    Ok(name.parse()?)
}

/// The address at which the other nodes are likeliest to reach this one.
async fn own_ip(host: &str, listen: Option<&str>, seeds: &BTreeSet<Seed>) -> Option<IpAddr> {
    let listens_on = listen.and_then(|listen| listen.parse::<SocketAddr>().ok()).map(|it| it.ip());
    if let Some(ip) = listens_on.filter(|ip| !ip.is_unspecified()) {
        return Some(ip);
    }
    let seeds = join_all(seeds.iter().map(|seed| match seed {
        Seed::Node(name) => look_up(address_in(*name)),
        Seed::Dns(address) => look_up(address.clone()),
    }));
    if let Some(ip) = best(seeds.await.into_iter().flatten().filter_map(source_for)) {
        return Some(ip);
    }
    // A headless service has no addresses until a pod is ready, but a pod's own name has one.
    let own = look_up(format!("{host}:0")).await;
    best(own.iter().map(SocketAddr::ip).filter(|ip| !ip.is_loopback()))
}

/// Every replica prefers IPv4, so that all choose alike where there are both kinds.
fn best(addresses: impl Iterator<Item = IpAddr>) -> Option<IpAddr> {
    addresses.min_by_key(|ip| (ip.is_loopback(), ip.is_ipv6()))
}

async fn look_up(address: String) -> Vec<SocketAddr> {
    timeout(LOOK_UP_TIMEOUT, lookup_host(address)).await.into_iter().flatten().flatten().collect()
}

/// The address that the kernel would send from. Connecting a UDP socket sends nothing.
fn source_for(to: SocketAddr) -> Option<IpAddr> {
    let any: IpAddr =
        if to.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0)).ok()?;
    socket.connect(to).ok()?;
    Some(socket.local_addr().ok()?.ip())
}
