//! Addresses and names of hosts. Names go to the system's resolver, as they do by default in OTP.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, ToSocketAddrs};

use trapline_builtins::blocking;
use trapline_term::heap::Alloc;
use trapline_term::{Atom, TermRef, atom, atoms};

use super::InetResult;
use crate::vm::{Chars, Context, FromTerm, IntoTerm, Items, Reply, Result};

bifs! { "inet":
    "gethostname" / 0 => pure ok_hostname,
}

bifs! { "inet_db":
    "gethostname" / 0 => pure hostname,
    "res_option" / 1 => plain resolver_option,
}

bifs! { "inet_gethost_native":
    "gethostbyname" / 2 => traps host_by_name,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Family {
    V4,
    V6,
}

/// A tuple of four bytes, or of eight 16-bit numbers.
pub(crate) struct Address(pub(crate) IpAddr);

impl Family {
    pub(crate) fn of(ip: IpAddr) -> Self {
        if ip.is_ipv4() { Self::V4 } else { Self::V6 }
    }
}

impl FromTerm<'_> for Family {
    fn from_term(term: TermRef<'_>) -> Option<Self> {
        match term.as_atom()?.as_str() {
            "inet" => Some(Self::V4),
            "inet6" => Some(Self::V6),
            _ => None,
        }
    }
}

impl<'h> FromTerm<'h> for Address {
    fn from_term(term: TermRef<'h>) -> Option<Self> {
        fn parts<'h, T: FromTerm<'h>, const N: usize>(term: TermRef<'h>) -> Option<[T; N]> {
            let parts = <[_; N]>::try_from(term.as_tuple()?).ok()?.map(T::from_term);
            parts.into_iter().collect::<Option<Vec<T>>>()?.try_into().ok()
        }
        let v4 = parts::<u8, 4>(term).map(IpAddr::from);
        v4.or_else(|| parts::<u16, 8>(term).map(IpAddr::from)).map(Self)
    }
}

impl<'h> IntoTerm<'h> for Address {
    fn into_term(self, heap: &mut Alloc<'h>) -> TermRef<'h> {
        match self.0 {
            IpAddr::V4(ip) => heap.tuple(&ip.octets().map(TermRef::from)),
            IpAddr::V6(ip) => heap.tuple(&ip.segments().map(TermRef::from)),
        }
    }
}

/// An atom or a string, of visible ASCII characters.
pub(crate) fn name(term: TermRef<'_>) -> Option<String> {
    let name: String = match term.as_atom() {
        Some(atom) => atom.as_str().to_owned(),
        None => term.as_list()?.map(|c| u8::from_term(c).map(char::from)).collect::<Option<_>>()?,
    };
    (!name.is_empty() && name.bytes().all(|byte| byte.is_ascii_graphic())).then_some(name)
}

/// At least one address, with no repeats.
pub(crate) async fn resolve(name: String, family: Family) -> InetResult<Vec<IpAddr>> {
    let mut ips = Vec::new();
    let found = blocking(move || (name.as_str(), 0).to_socket_addrs()).await;
    for ip in found.into_iter().flatten().map(|address| address.ip()) {
        if Family::of(ip) == family && !ips.contains(&ip) {
            ips.push(ip);
        }
    }
    if ips.is_empty() { Err(atom!("nxdomain")) } else { Ok(ips) }
}

async fn host_by_name<'h>(
    cx: &mut Context<'h>,
    host: TermRef<'h>,
    family_name: TermRef<'h>,
) -> Reply<TermRef<'h>> {
    let Some((name, family)) = name(host).zip(Family::from_term(family_name)) else {
        return Reply(Err(atom!("formerr")));
    };
    let len = if family == Family::V4 { size_of::<Ipv4Addr>() } else { size_of::<Ipv6Addr>() };
    Reply(resolve(name.clone(), family).await.map(|ips| {
        let (name, ips) = (cx.make(Chars(name)), cx.make(Items(ips.into_iter().map(Address))));
        let entry = [atom!("hostent").into(), name, TermRef::nil(), family_name, cx.make(len), ips];
        cx.heap.tuple(&entry)
    }))
}

/// The machine's name, without its domain.
fn hostname() -> Chars<String> {
    let system = rustix::system::uname();
    Chars(system.nodename().to_string_lossy().split('.').next().unwrap_or_default().to_owned())
}

fn ok_hostname() -> Reply<Chars<String>> {
    Reply(Ok(hostname()))
}

/// What `inet` asks before it looks a name up. The others are for OTP's own DNS client.
fn resolver_option<'h>(cx: &mut Context<'h>, option: Atom) -> Result<'h> {
    match option.as_str() {
        "lookup" => Ok(cx.make([atom!("string"), atom!("native")])),
        "inet6" => Ok(atoms::FALSE.into()),
        "domain" => Ok(TermRef::nil()),
        _ => Err(atom!("notsup").into()),
    }
}
